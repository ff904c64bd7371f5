"""Where models are kept: under the git directory, and in a ref that the team shares."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from kcojit.errors import KcojitError
from kcojit.files import write_atomically
from kcojit.git.commits import remotes
from kcojit.git.repository import GitError, Repository
from kcojit.risk.model import Model
from kcojit.risk.model_file import FILE_NAME, ModelError, NewerModelError, check_size, decode, encode
from kcojit.terminal import warn
from kcojit.wording import DAY

Source = Literal["local", "published", "none"]

# The local name is fixed, because a forced fetch into a name from the settings could overwrite a branch.
FETCHED_REF = "refs/kcojit/model"

_HINTS: dict[Source, str] = {
    "local": "Run 'kcojit train' to replace it.",
    "published": "Run the nightly training or 'kcojit train --publish' to replace it.",
}
# A CI runner has no identity of its own, and a model should not be committed in a developer's name.
_IDENTITY = {
    "GIT_AUTHOR_NAME": "kcojit",
    "GIT_AUTHOR_EMAIL": "kcojit@noreply.invalid",
    "GIT_COMMITTER_NAME": "kcojit",
    "GIT_COMMITTER_EMAIL": "kcojit@noreply.invalid",
}
_LS_REMOTE_SECONDS = 15
_FETCH = ("fetch", "--quiet", "--no-write-fetch-head", "--no-tags", "--no-recurse-submodules")


@dataclass(frozen=True)
class LoadedModel:
    model: Model | None
    source: Source
    problems: list[str] = field(default_factory=list)  # A line for each model that could not be used.


def local_path(repository: Repository) -> Path:
    return repository.state_dir / FILE_NAME


def has_published(repository: Repository) -> bool:
    return repository.try_run("show-ref", "--verify", "--quiet", FETCHED_REF) is not None


def save_local(repository: Repository, model: Model) -> None:
    """Replace the local model, but only with one that will load again."""
    content = encode(model)
    try:
        check_size(len(content))
        decode(content)
    except ModelError as error:
        raise ModelError(f"the new model {error}, so the last one is kept. Please report this.") from error
    write_atomically(local_path(repository), content)


def load_newest(repository: Repository) -> LoadedModel:
    """Return the valid model that was trained last, local or published."""
    readers: dict[Source, Callable[[], bytes | None]] = {
        "published": lambda: _read_published(repository),
        "local": lambda: _read_local(repository),
    }
    models: dict[Source, Model] = {}
    problems = []
    for source, read in readers.items():
        try:
            content = read()
            if content is not None:
                models[source] = decode(content)
        except NewerModelError as error:
            problems.append(f"the {source} model {error}. Upgrade kcojit.")
        except ModelError as error:
            problems.append(f"the {source} model {error}. {_HINTS[source]}")
        except GitError:
            problems.append(
                f"the published model's data is not in this clone. "
                f"Run 'git cat-file -e {FETCHED_REF}:{FILE_NAME}' to download it, or 'kcojit train'."
            )
    if not models:
        return LoadedModel(None, "none", problems)
    newest = max(models, key=lambda source: _freshness(models[source]))
    return LoadedModel(models[newest], newest, problems)


def load_available(repository: Repository) -> LoadedModel:
    """Load the newest model whose data is in this clone, and remember it if it is a published one."""
    stored = load_newest(repository)
    if not repository.is_partial:
        return stored
    if stored.source == "published":
        _remember(repository)
        return stored
    if not lacks_published_data(repository):
        return stored

    previous = _load_remembered(repository)
    if previous is None:
        return stored
    if stored.model and stored.model.info.trained_at > previous.info.trained_at:
        return stored
    return replace(stored, model=previous, source="published")


def load_and_warn(repository: Repository) -> LoadedModel:
    """Return the newest valid model, and print a warning for each model that could not be used."""
    loaded = load_newest(repository)
    for problem in loaded.problems:
        warn(problem)
    return loaded


def publish(
    repository: Repository, model: Model, remote: str, ref: str, env: Mapping[str, str] | None = None
) -> None:
    """Replace the remote's `ref` with one parentless commit, in one step: two runs cannot mix their data."""
    if ref != FETCHED_REF and _holds_other_files(repository, remote, ref, env):
        raise KcojitError(f"publishing would overwrite the files at {ref}. Give 'model_ref' an unused name.")
    blob = repository.text("hash-object", "-w", "--stdin", stdin=encode(model))
    tree = repository.text("mktree", stdin=f"100644 blob {blob}\t{FILE_NAME}\n".encode())
    message = f"Risk model for {model.info.tip}"
    commit = repository.text("commit-tree", "--no-gpg-sign", "-m", message, tree, env=_IDENTITY)
    options = ("--quiet", "--no-verify", "--no-follow-tags", "--recurse-submodules=no")
    repository.run_online("push", *options, "--", remote, f"+{commit}:{ref}", env=env)
    repository.run("update-ref", FETCHED_REF, commit)


def model_remotes(repository: Repository) -> dict[str, list[str]]:
    """Return the remotes that fetch a model, each with the refspecs that do so."""
    found = {}
    for remote in remotes(repository):
        refspecs = repository.config.get(f"remote.{remote}.fetch", [])
        ours = [refspec for refspec in refspecs if ":refs/kcojit/" in refspec]
        if ours:
            found[remote] = ours
    return found


def publishing_remote(repository: Repository) -> str:
    """Return the remote that the model is fetched from, or else the first remote."""
    candidates = [*model_remotes(repository), *remotes(repository)]
    if candidates:
        return candidates[0]
    raise KcojitError("there is no remote to publish to. Add one with 'git remote add origin URL'.")


def refspec_for(ref: str) -> str:
    """Return the refspec for a model. It is a pattern, as an exact name fails until a model exists."""
    if ref == FETCHED_REF:
        return "+refs/kcojit/*:refs/kcojit/*"
    return f"+{ref}*:{FETCHED_REF}*"


def subscribe(repository: Repository, ref: str) -> Iterator[str]:
    """Give one remote the refspec, and fetch its model if it has one. Yield a message for each error."""
    candidates = list(dict.fromkeys([*model_remotes(repository), *remotes(repository)]))
    publisher = None
    for remote in candidates:
        try:
            if repository.run_online("ls-remote", "--", remote, ref, timeout=_LS_REMOTE_SECONDS):
                publisher = remote
                break
        except GitError as error:
            yield f"cannot ask {remote} for a published model: {error}"

    # On a second remote without a model, 'git fetch --all --prune' would delete the ref.
    _drop_refspecs(repository)
    if candidates:
        repository.run("config", "--add", f"remote.{publisher or candidates[0]}.fetch", refspec_for(ref))
    if publisher:
        try:
            _fetch(repository, publisher, ref)
        except GitError as error:
            yield f"cannot fetch the published model: {error}"


def unsubscribe(repository: Repository) -> None:
    """Remove the refspec, and the refs that it brought."""
    _drop_refspecs(repository)
    deletions = repository.run("for-each-ref", "--format=delete %(refname)", "refs/kcojit/")
    repository.run("update-ref", "--no-deref", "--stdin", stdin=deletions)


def lacks_published_data(repository: Repository) -> bool:
    if not has_published(repository):
        return False
    return repository.try_run("cat-file", "-e", f"{FETCHED_REF}:{FILE_NAME}") is None


def download_published_data(repository: Repository, env: Mapping[str, str] | None = None) -> None:
    """Download the data of the fetched model into a partial clone. Git does that in order to list it."""
    repository.run_online("rev-list", "--objects", FETCHED_REF, "--", env=env)


def _remember(repository: Repository) -> None:
    """Save the id of the published model's blob. `git gc` keeps what a partial clone has downloaded."""
    path = remembered_path(repository)
    with suppress(KcojitError, OSError):  # The clone may be read-only.
        blob = repository.run("rev-parse", f"{FETCHED_REF}:{FILE_NAME}")
        if not path.exists() or path.read_bytes() != blob:
            write_atomically(path, blob)


def _load_remembered(repository: Repository) -> Model | None:
    try:
        blob = remembered_path(repository).read_text().strip()
        return decode(repository.run("cat-file", "blob", blob))
    except (KcojitError, OSError, ValueError):
        return None


def remembered_path(repository: Repository) -> Path:
    return repository.state_dir / "last-published-model"


def _freshness(model: Model) -> float:
    """Return the time of training, or 0 if it is in the future: a wrong clock must not win forever."""
    if model.info.trained_at < time.time() + DAY:
        return model.info.trained_at
    return 0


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


def _holds_other_files(repository: Repository, remote: str, ref: str, env: Mapping[str, str] | None) -> bool:
    """Return whether the remote's `ref` holds more than a model, as a branch of code would."""
    found = repository.run_online("ls-remote", "--", remote, ref, env=env).split()
    if not found:
        return False
    repository.run_online(*_FETCH, "--refmap=", "--", remote, ref, env=env)  # It changes no ref.
    return repository.try_run("ls-tree", "--name-only", found[0]) != FILE_NAME


def _drop_refspecs(repository: Repository) -> None:
    for remote in model_remotes(repository):
        repository.try_run("config", "--unset-all", f"remote.{remote}.fetch", ":refs/kcojit/")


def _fetch(repository: Repository, remote: str, ref: str) -> None:
    repository.run_online(*_FETCH, "--no-auto-gc", "--", remote, f"+{ref}:{FETCHED_REF}")
    if repository.is_partial:
        download_published_data(repository)
