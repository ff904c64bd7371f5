"""Remove the hook, the model's refspec and its ref, and restore what was there.

example:
  kcojit uninstall
"""

import argparse
from contextlib import suppress
from pathlib import Path

from kcojit.git.repository import Repository
from kcojit.hook import model_download
from kcojit.hook.background import log_path
from kcojit.hook.install import installation_lock, is_installed, remove_hook
from kcojit.risk.store import local_path, unsubscribe
from kcojit.terminal import printable, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command has no arguments."""


def run(arguments: argparse.Namespace) -> int:
    repository = Repository.discover(Path.cwd())
    with installation_lock(repository):
        was_installed = is_installed(repository)
        for note in remove_hook(repository):
            warn(note)
        log_path(repository).unlink(missing_ok=True)
        model_download.remove_files(repository)
        unsubscribe(repository)
        with suppress(OSError):
            repository.state_dir.rmdir()
    print("The hook is removed." if was_installed else "The hook was not installed.")
    if local_path(repository).exists():
        print(printable(f"The local model stays in {repository.state_dir}, for 'kcojit score'."))
    return 0
