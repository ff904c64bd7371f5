"""A recording process's working folder. If the process dies, `kcojit trace` reads its last test there."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from .children import reports_in
from .crash_buffer import left_in, wait_for_process
from .project import Project
from .writer import Journal

_PREFIX = "process-"
_CONTEXT = "context.json"
_FINISHED = "finished"


def new_folder(home: Path, project: Project, header: dict[str, Any]) -> Path:
    folder = home / (_PREFIX + os.urandom(6).hex())
    folder.mkdir()
    context = {"root": str(project.root), "scratch": str(project.scratch or ""), "header": header}
    (folder / _CONTEXT).write_bytes(json.dumps(context).encode())
    return folder


def mark_finished(folder: Path) -> None:
    (folder / _FINISHED).touch()


def abandoned_folders(home: Path) -> list[Path]:
    """Those of processes that died, or whose recording met a fault."""
    return [folder for folder in home.glob(f"{_PREFIX}*") if not (folder / _FINISHED).exists()]


def salvage_when_ended(home: str, name_pattern: str) -> None:
    """Do what `kcojit trace` would have done, had it not been killed."""
    for folder in abandoned_folders(Path(home)):
        wait_for_process(folder)
    recover(abandoned_folders(Path(home)), name_pattern)


def recover(folders: list[Path], name_pattern: str) -> None:
    for folder in folders:
        with suppress(OSError, ValueError):  # It died before its first test, or the disk is full.
            test, hits = left_in(folder)
            if test is None:
                continue
            for filename, line, in_function in reports_in(folder):
                if in_function:
                    hits.setdefault(filename, set()).add(line)
            context = json.loads((folder / _CONTEXT).read_bytes())
            scratch = context["scratch"] and Path(context["scratch"])
            project = Project(Path(context["root"]), scratch, folder.parent)
            journal = Journal(project, name_pattern, context["header"])
            journal.write("test", hits, id=test, outcome="unfinished")
            journal.close(complete=False)
