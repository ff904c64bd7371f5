"""Preparing a scratch copy, and the command that runs selected tests in it."""

import json
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from kcojit.runners.java import gradle, maven
from kcojit.runners.java.names import selected_names
from kcojit.runners.protocol import Invocation, Selection

_RESOURCE_FOLDERS = {"src/main/resources": "target/classes", "src/test/resources": "target/test-classes"}
_COPIED_RESOURCES = "target/kcojit-resources.json"
_BUILD_FILE = re.compile(r"pom\.xml|.*\.gradle(\.kts)?")


def select(invocation: Invocation, selection: Selection, root: Path, copy: Path) -> Invocation:
    """`record` adds the filter for the selected tests."""
    moved = invocation.moved(root, copy)
    names = selected_names(selection)
    if invocation.runner.startswith("mvn"):
        arguments = maven.rerun_arguments(moved.command[1:], names)
    else:
        arguments = gradle.rerun_arguments(
            moved.command[1:], names, compiles_all=len(names) < len(selection.ids)
        )
    if copy != root:
        for module in invocation.search_paths:
            _unlink_build_folders(copy / module)
            if invocation.runner.startswith("mvn"):
                _remove_stale_resources(root / module, copy / module)
    return replace(moved, command=[invocation.command[0], *arguments])


def modules_among(paths: list[str]) -> list[str]:
    """Return the folders that hold a build file or Java sources in the usual layout."""
    modules = set()
    for path in paths:
        folder, _, name = path.rpartition("/")
        if _BUILD_FILE.fullmatch(name):
            modules.add(folder or ".")
        elif name.endswith(".java"):
            modules.add(maven.module_of(path, "."))
    return sorted(modules)


def _unlink_build_folders(module: Path) -> None:
    """A large build folder is only linked, and a build through the link would change the checkout."""
    for name in ("target", "build", ".gradle"):
        if (module / name).is_symlink():
            (module / name).unlink()


def _remove_stale_resources(original: Path, module: Path) -> None:
    """Maven keeps its copy of a resource that is gone, so undoing a new resource would have no effect."""
    if not (module / "pom.xml").exists():
        return
    listing = module / _COPIED_RESOURCES
    earlier = _resources(original)
    with suppress(FileNotFoundError):
        earlier.update(json.loads(listing.read_text()))
    current = _resources(module)
    for path in earlier - current:
        with suppress(OSError):
            (module / path).unlink()
    if current or listing.exists():
        listing.parent.mkdir(exist_ok=True)
        listing.write_text(json.dumps(sorted(current)))


def _resources(module: Path) -> set[str]:
    """Return where Maven copies the module's resources to."""
    copies = set()
    for source, target in _RESOURCE_FOLDERS.items():
        for path in (module / source).rglob("*"):
            copies.add(f"{target}/{path.relative_to(module / source).as_posix()}")
    return copies
