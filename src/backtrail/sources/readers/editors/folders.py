"""Where an editor of the VS Code family keeps its `User` folder."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from backtrail.sources.base import Root


def user_folders(root: Root, products: Sequence[str], elsewhere: Iterable[Path] = ()) -> list[Path]:
    """The first product's usual folder, then every other that exists."""
    if root.folder:
        # `--user-data-dir` names the folder above.
        return [root.folder / "User" if os.path.isdir(root.folder / "User") else root.folder]
    bases = root.settings_folders()
    usual = root.settings_folder() / products[0] / "User"
    # A home folder may come from another system.
    others = [
        base / product / "User" for base in bases.values() if os.path.isdir(base) for product in products
    ]
    return distinct_folders([usual, *filter(os.path.isdir, [*others, *elsewhere])])


def distinct_folders(folders: Iterable[Path]) -> list[Path]:
    by_target: dict[str, Path] = {}
    for folder in folders:
        by_target.setdefault(os.path.realpath(folder), folder)
    return list(by_target.values())
