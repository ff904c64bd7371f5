"""The use case of `kcojit explain`: run the tests and, if some fail, look for the cause by experiment."""

import os
import shlex
import signal
import time
from collections.abc import Callable, Sequence, Set
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec

from kcojit.diagnosis.result import Diagnosis
from kcojit.errors import KcojitError
from kcojit.experiments.change import Change, Files, modified_files, read_change
from kcojit.experiments.hunks import Hunks
from kcojit.experiments.investigation import Investigation
from kcojit.experiments.reruns import BudgetSpentError, FirstRun, Progress, Rerunner
from kcojit.experiments.scratch import ScratchCopy, scratch_folder
from kcojit.git.commits import default_base, find_commit, resolve_commit
from kcojit.git.repository import DEEPEN, Repository
from kcojit.git.work_tree import untracked_files
from kcojit.history.paths import FileKind, classify
from kcojit.runners.launch import Recording, RunOptions, record
from kcojit.runners.protocol import Invocation
from kcojit.runners.second_run import SecondRun, named_paths
from kcojit.runners.trace_files import END, new_header, write_trace
from kcojit.traces.reading import parse_trace
from kcojit.traces.reruns import MAX_HUNKS, MAX_NOTED_PATHS, MAX_TESTS, Experiments, Note, NoteKind
from kcojit.traces.trace import Trace, merge
from kcojit.traces.working_dir import JobFiles

DEFAULT_BUDGET_SECONDS = 300

# Python imports what was compiled from these, and the reruns do not compile them again.
_COMPILED_FOR_PYTHON = (".c", ".cc", ".cpp", ".cu", ".f90", ".h", ".hpp", ".pxd", ".pyx", ".rs")
# By the suffix of the tests' files. Each rerun resolves these dependencies anew, so undoing them works.
_READ_BY_EACH_BUILD = {
    ".go": ("go.mod", "go.sum"),
    ".java": ("pom.xml", ".gradle", ".gradle.kts", ".lockfile", ".versions.toml"),
}
# A command with one of these words only runs tests. Any other may first build files that the tests need.
_TEST_PROGRAMS = {"pytest", "py.test", "unittest", "manage.py"}


@dataclass(frozen=True)
class Base:
    """What a checkout is compared with."""

    repository: Repository
    name: str
    commit: str  # Where the checkout forked from it.
    # The checkout's uncommitted files before the tests ran.
    untracked: Sequence[str]
    modified: Set[str] = frozenset()


def find_base(repository: Repository, revision: str | None) -> Base | None:
    """Call this before the tests run: a wrong `revision` then costs no time, and no report is a change."""
    name = revision or (default_base(repository) if find_commit(repository, "HEAD") else None)
    if name is None:
        return None
    fork = repository.try_run("merge-base", resolve_commit(repository, name), "HEAD")
    if fork is None:
        raise KcojitError(f"'{name}' shares no history with HEAD in this clone. {DEEPEN}")
    return Base(repository, name, fork, untracked_files(repository), set(modified_files(repository)))


def run_tests(command: Sequence[str], output: Path, options: RunOptions) -> tuple[Recording, FirstRun]:
    """Record the command. An earlier trace that it leaves in `output` is not part of the result."""
    started = time.monotonic()
    recording = record(command, output, replace(options, wants_invocations=True))
    seconds = time.monotonic() - started
    trace = merge([parse_trace(path.read_bytes(), str(path)) for path in recording.files])
    invocations = [_with_real_paths(invocation) for invocation in recording.invocations]
    may_build = _TEST_PROGRAMS.isdisjoint(Path(word).name for word in command)
    return recording, FirstRun(trace, invocations, seconds, may_build)


def experiment(
    first_run: FirstRun,
    base: Base | None,
    diagnose: Callable[[Trace], Diagnosis],
    *,
    budget: float,
    output: Path,
    progress: Progress,
) -> Experiments:
    """Run experiments for up to `budget` seconds. Whatever stops them, the record holds those that ended."""
    started = time.monotonic()
    experiments = Experiments(base=base.commit, base_name=base.name) if base else Experiments()
    earlier_handler = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if base is None:
            _note(experiments, "no_repository")
        else:
            _experiment(first_run, base, diagnose, experiments, started + budget, output, progress)
    except BudgetSpentError:
        _note(experiments, "budget")
    except KeyboardInterrupt:
        _note(experiments, "interrupted")
    except (KcojitError, OSError) as error:
        progress(f"the experiments stopped: {error}")
        _note(experiments, "cannot_rerun")
    finally:
        signal.signal(signal.SIGTERM, earlier_handler)
    experiments.seconds = round(time.monotonic() - started, 1)
    return experiments


def save_experiments(experiments: Experiments, trace: Trace, output: Path, options: RunOptions) -> None:
    """Add the record to the job's traces, so that the job's next run replaces it with them."""
    header = new_header(trace.commit, options.job, options.attempt)
    record = {"type": "experiments", **msgspec.to_builtins(experiments)}
    try:
        write_trace(JobFiles(output, options.job).recorded, [header, record, END])
    except OSError as error:
        raise KcojitError(
            f"cannot save the experiments in {output}: {error.strerror}. Check the free space."
        ) from error


def _experiment(
    first_run: FirstRun,
    base: Base,
    diagnose: Callable[[Trace], Diagnosis],
    experiments: Experiments,
    deadline: float,
    output: Path,
    progress: Progress,
) -> None:
    trace = first_run.trace
    red = {test.id: test for test in trace.failures}
    failing = list(red.values())[:MAX_TESTS]
    untracked = [
        path for path in base.untracked if not (base.repository.root / path).is_relative_to(output.resolve())
    ]
    before_tests = {} if first_run.may_build else _files_before_tests(base)
    change = read_change(base.repository, base.commit, untracked, before_tests)
    _note_limits(experiments, change, {Path(test.parts.file).suffix for test in failing})
    if not change.files:
        _note(experiments, "no_change")
        return
    if len(change.files) > MAX_HUNKS:
        raise KcojitError(
            f"over {MAX_HUNKS:,} files differ from {base.name}. "
            "Add generated files to .gitignore, or choose a nearer --base."
        )
    if time.monotonic() >= deadline:
        raise BudgetSpentError

    hunks = Hunks(change.files, trace, failing)
    experiments.tests = [test.id for test in failing]
    experiments.hunks = hunks.records
    experiments.commits = change.commits
    experiments.has_uncommitted_changes = change.has_uncommitted_changes
    diagnosis = diagnose(trace)
    experiments.stale_uses = list(diagnosis.stale_uses)
    with ExitStack() as stack:
        folder = stack.enter_context(scratch_folder())
        copy = ScratchCopy(base.repository, folder, left_out=[output], before_tests=before_tests)
        copy.track(untracked)
        if outside := _reports_outside(first_run, base.repository.root):
            guard = stack.enter_context(SecondRun(outside, folder))
            stack.enter_context(guard.second_run())
        first_run = _with_installed_folders(first_run, base.repository.root)
        rerunner = Rerunner(first_run, failing, copy, experiments, deadline, progress)
        Investigation(trace, diagnosis, change, hunks, rerunner, experiments).run()


def _with_real_paths(invocation: Invocation) -> Invocation:
    """Resolve the symbolic link through which the shell reached the checkout. Only real paths are moved."""
    shell_folder = Path(os.environ.get("PWD", ""))
    real_folder = Path.cwd()
    if shell_folder == real_folder or not shell_folder.is_absolute() or shell_folder.resolve() != real_folder:
        return invocation
    while shell_folder.parent.resolve() == real_folder.parent and not shell_folder.is_symlink():
        shell_folder, real_folder = shell_folder.parent, real_folder.parent
    return invocation.moved(shell_folder, real_folder)


def _with_installed_folders(first_run: FirstRun, root: Path) -> FirstRun:
    """Add the folders whose packages setuptools installed and the tests ran.

    The runner cannot tell where a package is from if only the programs that the tests start import it.
    """
    folders: set[Path] = set()
    for path in first_run.trace.files:
        if classify(path) is FileKind.SOURCE:
            packages = [folder for folder in Path(path).parents if (root / folder / "__init__.py").exists()]
            folders.update(package.parent for package in packages)
    installed = sorted(folder.as_posix() for folder in folders if any((root / folder).glob("*.egg-info")))
    invocations = []
    for invocation in first_run.invocations:
        search_paths = list(dict.fromkeys([*invocation.search_paths, *installed]))
        invocations.append(replace(invocation, search_paths=search_paths))
    return replace(first_run, invocations=invocations)


def _files_before_tests(base: Base) -> Files:
    """Return the earlier version of each file that the first run created or overwrote, if git has it."""
    files: Files = {}
    for path in set(untracked_files(base.repository)).difference(base.untracked):
        if not path.endswith((".py", ".pyd", ".so")):  # A wrapper such as `uv run` installs the project.
            files[path] = None
    for path, committed in modified_files(base.repository).items():
        if path not in base.modified:
            files[path] = committed
    return files


def _note_limits(experiments: Experiments, change: Change, test_suffixes: Set[str]) -> None:
    """Note the changes whose effect stays when they are undone."""
    dependencies = [file.path for file in change.files if file.changes_dependencies]
    for suffix, endings in _READ_BY_EACH_BUILD.items():
        if test_suffixes == {suffix}:
            dependencies = [path for path in dependencies if not path.endswith(endings)]
    if dependencies or change.submodules:
        _note(experiments, "dependencies", [*dependencies, *change.submodules])
    compiled = [file.path for file in change.files if file.path.endswith(_COMPILED_FOR_PYTHON)]
    if compiled and ".py" in test_suffixes:
        _note(experiments, "build_inputs", compiled)


def _note(experiments: Experiments, kind: NoteKind, paths: Sequence[str] = ()) -> None:
    experiments.notes.append(Note(kind, tuple(paths[:MAX_NOTED_PATHS])))


def _reports_outside(first_run: FirstRun, root: Path) -> list[Path]:
    """Return the files outside the checkout that the command names, since a rerun may write them again."""
    paths = set()
    for invocation in first_run.invocations:
        paths.update(
            named_paths(shlex.join(invocation.command[1:]), invocation.folder, invocation.environment)
        )
    # Unlike `Path.is_file`, this accepts a word that is too long to be a file's name.
    files = filter(os.path.isfile, paths)
    return [path for path in files if not path.resolve().is_relative_to(root)]
