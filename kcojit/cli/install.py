"""Score every push from this clone: add the hook, and fetch or train a model.

Existing hooks and hook managers keep working. Run it again to repair the hook.

examples:
  kcojit install
  kcojit -C ../shop install
"""

import argparse
from pathlib import Path

from kcojit.errors import KcojitError
from kcojit.git.repository import Repository
from kcojit.history.mining import mine
from kcojit.hook.install import confirm_route, install_hook, installation_lock
from kcojit.hook.push import TURNED_OFF, is_turned_off
from kcojit.report.model import describe
from kcojit.risk.store import LoadedModel, load_available, subscribe
from kcojit.risk.training import retrain
from kcojit.settings import Settings, load_settings
from kcojit.terminal import busy, printable, warn


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """This command has no arguments."""


def run(arguments: argparse.Namespace) -> int:
    repository = Repository.discover(Path.cwd())
    settings = load_settings(repository.root)
    with installation_lock(repository):
        for note in install_hook(repository):
            warn(note)
        route = confirm_route(repository)
        if is_turned_off(repository):
            print(f"The hook is installed, but {TURNED_OFF}", flush=True)
        else:
            print(printable(f"Every push is now scored ({route.through}: {route.file})."), flush=True)
        for note in subscribe(repository, settings.model_ref):
            warn(note)
    print(describe(_get_model(repository, settings)))
    return 0


def _get_model(repository: Repository, settings: Settings) -> LoadedModel:
    stored = load_available(repository)
    for problem in stored.problems:
        warn(problem)
    if stored.model:
        return stored
    try:
        history = mine(repository, settings=settings)
        with busy("Learning"):
            return retrain(repository, history, settings)
    except KcojitError as error:
        warn(f"no model is trained yet: {error}")
        return stored
