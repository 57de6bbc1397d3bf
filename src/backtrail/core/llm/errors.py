"""How a call to a model can fail. Each message is one line that names the cause and the fix."""

from backtrail.errors import BacktrailError


class ModelError(BacktrailError):
    """A model gave no usable reply."""


class ModelUnavailable(ModelError):
    """The server, the model or the permission to use it is missing, so other requests would fail too."""


class DefaultAbsent(ModelUnavailable):
    """No back end was named and Ollama does not answer, which is normal for someone who uses no model."""


class ModelTimeout(ModelUnavailable):
    """No reply came within `chat_timeout`."""


class ContextTooLong(ModelError):
    """The request does not fit the model's window. A shorter one may work."""


class BadReply(ModelError):
    """The reply is empty, or not in the form asked for."""


class CutOff(BadReply):
    """The reply reached its length limit before its end."""
