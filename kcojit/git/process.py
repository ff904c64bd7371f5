"""The conditions under which git runs, so that no user's set-up changes a result."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

# An empty list of protocols stops lazy fetches in versions of git without GIT_NO_LAZY_FETCH.
OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_ATTR_NOSYSTEM": "1", "LC_ALL": "C"}
ONLINE = {"GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}

_DROPPED_VARIABLES = {
    # Hooks inherit these, which hold only in the folder where git was started.
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX"),
    "GIT_DIFF_OPTS",  # It overrides the diff's context size.
}
_DIFF_DRIVERS = "bash cpp csharp css elixir golang html java kotlin markdown objc perl php python ruby rust"
# What even plumbing takes from a user's configuration.
_PINNED_CONFIG = (
    f"core.attributesFile={os.devnull}",
    "core.bigFileThreshold=100m",
    "core.fsmonitor=",
    "core.warnAmbiguousRefs=false",
    "i18n.logOutputEncoding=UTF-8",
    f"mailmap.file={os.devnull}",
    "mailmap.blob=HEAD:.mailmap",
    # To search for the function above each hunk can be a quarter of a diff's work.
    *(f"diff.{driver}.xfuncname=^" for driver in _DIFF_DRIVERS.split()),
)


def command_line(git_dir: Path, arguments: Sequence[str]) -> list[str]:
    pinned = [word for setting in _PINNED_CONFIG for word in ("-c", setting)]
    return ["git", f"--git-dir={git_dir}", *pinned, *arguments]


def environment(extra: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name not in _DROPPED_VARIABLES} | dict(extra)
