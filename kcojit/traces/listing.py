"""The project's files before a run. The recorder keeps only the names that come from them.

This imports only the standard library.
"""

import os
from contextlib import suppress
from pathlib import Path

from kcojit.git.repository import GitError, Repository
from kcojit.traces.site import Site

MAX_WALKED_FILES = 200_000

_NO_SOURCE = {"__pycache__", "node_modules", "site-packages"}
_ENVIRONMENT_MARKS = {"pyvenv.cfg", "conda-meta"}


def list_files(site: Site) -> dict[str, object]:
    """Return the paths that git tracks, and those that it would add. Without git, all count as tracked."""
    root = str(site.root)
    if site.work_tree:
        with suppress(GitError, OSError):
            tracked = _ls_files(site.work_tree, "--cached")
            untracked = _ls_files(site.work_tree, "--others", "--exclude-standard")
            prefix = "" if site.here == site.root else f"{site.way_from_root}/"
            if any(path.startswith(prefix) for path in (*tracked, *untracked)):
                return {"root": root, "tracked": tracked, "untracked": untracked}
            # The project is in a folder that the enclosing repository ignores.
            return {"root": root, "tracked": tracked + _walk(site.here, site.root), "untracked": untracked}
    return {"root": root, "tracked": _walk(site.root, site.root), "untracked": []}


def _ls_files(repository: Repository, *options: str) -> list[str]:
    listing = repository.text("--work-tree=.", "ls-files", "-z", *options)
    return [path.removesuffix("/") for path in listing.split("\0") if path]


def _walk(start: Path, root: Path) -> list[str]:
    paths: list[str] = []
    for folder, subfolders, files in os.walk(start):
        if len(paths) > MAX_WALKED_FILES:
            break
        if Path(folder) != start and _ENVIRONMENT_MARKS.intersection(subfolders + files):
            subfolders.clear()
            continue
        subfolders[:] = sorted(name for name in subfolders if name[0] != "." and name not in _NO_SOURCE)
        inside = Path(folder).relative_to(root)
        paths.extend((inside / name).as_posix() for name in files)
    return paths
