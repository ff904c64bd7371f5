"""Where models are kept: one under the git directory, and one that the team published to a ref."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from kcojit.durations import DAY
from kcojit.files import write_atomically
from kcojit.git.repository import GitError, Repository
from kcojit.risk.model import Model
from kcojit.risk.model_file import FILE_NAME, ModelError, NewerModelError, check_size, decode, encode

Source = Literal["local", "published", "none"]

# Whatever the remote calls it. A forced fetch into a name from the settings could overwrite a branch.
FETCHED_REF = "refs/kcojit/model"

_CURES: dict[Source, str] = {
    "local": "Run 'kcojit train' to replace it.",
    "published": "Run the nightly training or 'kcojit train --publish' to replace it.",
}


@dataclass(frozen=True)
class Stored:
    model: Model | None
    source: Source
    problems: list[str] = field(default_factory=list)  # A line for each model that had to be passed over.


def local_path(repository: Repository) -> Path:
    return repository.state_dir / FILE_NAME


def has_published(repository: Repository) -> bool:
    return repository.ask("show-ref", "--verify", "--quiet", FETCHED_REF) is not None


def save_local(repository: Repository, model: Model) -> None:
    """Replace the local model, but only with one that will load again."""
    content = encode(model)
    try:
        check_size(len(content))
        decode(content)
    except ModelError as error:
        raise ModelError(f"the new model {error}, so the last one is kept. Please report this.") from error
    write_atomically(local_path(repository), content)


def load_newest(repository: Repository) -> Stored:
    """The valid model that was trained last."""
    readers: dict[Source, Callable[[], bytes | None]] = {
        "published": lambda: _read_published(repository),
        "local": lambda: _read_local(repository),
    }
    models: dict[Source, Model] = {}
    problems = []
    for source, read in readers.items():
        try:
            if (content := read()) is not None:
                models[source] = decode(content)
        except ModelError as error:
            cure = "Upgrade kcojit." if isinstance(error, NewerModelError) else _CURES[source]
            problems.append(f"the {source} model {error}. {cure}")
        except GitError:
            problems.append(
                f"the published model's data is not in this clone. "
                f"Run 'git cat-file -e {FETCHED_REF}:{FILE_NAME}' to download it, or 'kcojit train'."
            )
    if not models:
        return Stored(None, "none", problems)
    newest = max(models, key=lambda source: _freshness(models[source]))
    return Stored(models[newest], newest, problems)


def _freshness(model: Model) -> float:
    """A model from a clock that ran far ahead must not outrank every later one."""
    return model.card.trained_at if model.card.trained_at < time.time() + DAY else 0


def _read_local(repository: Repository) -> bytes | None:
    path = local_path(repository)
    try:
        check_size(path.stat().st_size)
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ModelError(f"cannot be read ({error.strerror})") from error


def _read_published(repository: Repository) -> bytes | None:
    if not has_published(repository):
        return None
    entry = repository.text("ls-tree", "--full-tree", FETCHED_REF, FILE_NAME).split()
    if entry[1:2] != ["blob"]:
        raise ModelError(f"has no {FILE_NAME}")
    check_size(int(repository.text("cat-file", "-s", entry[2])))
    return repository.run("cat-file", "blob", entry[2])
