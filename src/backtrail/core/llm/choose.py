"""From flags, settings and the environment to a model. Nothing is contacted here."""

from backtrail.base.config import Settings
from backtrail.base.scrub import repair
from backtrail.core.llm import claude, ollama, openai
from backtrail.core.llm.client import Model
from backtrail.core.llm.protocol import Backend
from backtrail.core.workspace import Workspace
from backtrail.errors import InputError

_DEFAULTS = Settings()
_REMOTE = ("openai", "claude")


def choose_model(
    workspace: Workspace, summarizer: str | None = None, model: str | None = None
) -> Model | None:
    """None means that the user wants no model. One that is absent fails when called or checked."""
    backend = choose_backend(workspace, summarizer, model)
    return Model(backend, workspace.clean, workspace.paths.store) if backend else None


def choose_backend(workspace: Workspace, summarizer: str | None, model: str | None) -> Backend | None:
    settings, env = workspace.settings, workspace.env
    named = summarizer or settings.summarizer
    typed = repair(model or "").strip()
    context, timeout = settings.chat_context, settings.chat_timeout
    # `chat_model` belongs to the configured back end, and means nothing to one chosen by flag instead.
    is_own = (named or "ollama") == (settings.summarizer if settings.summarizer in _REMOTE else "ollama")
    configured = repair(settings.chat_model).strip() if is_own else _DEFAULTS.chat_model
    changed = configured if configured != _DEFAULTS.chat_model else None
    match named:
        case "none":
            return None
        case None | "ollama":
            return ollama.Ollama(
                env, typed or configured, named=bool(named), context=context, timeout=timeout
            )
        case "openai":
            name = typed or repair(env.get("MODEL", "")).strip() or changed or openai.DEFAULT_MODEL
            is_set = context != _DEFAULTS.chat_context
            return openai.OpenAI(env, name, context=context, is_context_set=is_set, timeout=timeout)
        case "claude":
            return claude.ClaudeCommand(env, typed or changed or claude.DEFAULT_MODEL, timeout=timeout)
    raise InputError(f"{named!r} is not a summarizer. Choose ollama, claude, openai or none.")
