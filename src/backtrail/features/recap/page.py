"""The recap as one self-contained file."""

from backtrail.base.paths import write_private
from backtrail.core.pages.render import render_file
from backtrail.core.workspace import Workspace
from backtrail.features.recap.shapes import Recap


def write_page(workspace: Workspace, recap: Recap, *, writer: str | None = None) -> None:
    """Write the page, and note its path in the recap. While a `writer` is at work, it reloads itself."""
    html = render_file("recap.html", home=workspace.paths.home, recap=recap, writer=writer)
    write_private(workspace.paths.page, html.encode())
    recap.page = str(workspace.paths.page)


def update_page(workspace: Workspace, recap: Recap, *, writer: str | None = None) -> None:
    """Unless `forget` has deleted the page meanwhile: writing it again would bring the text back."""
    if workspace.paths.page.exists():
        write_page(workspace, recap, writer=writer)
