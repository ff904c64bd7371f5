"""The entry point: finds the command, loads only that one, and turns an error into one line."""

import argparse
import gc
import importlib
import io
import os
import sys
import warnings
from collections.abc import Sequence
from types import ModuleType
from typing import TYPE_CHECKING, NoReturn

from kcojit import __version__
from kcojit.errors import OUT_OF_MEMORY, KcojitError, is_out_of_memory
from kcojit.terminal import discard, warn

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

# Each command has a module in this package, with `add_arguments(parser)` and `run(arguments) -> exit code`.
COMMANDS = {
    "install": "add the pre-push hook, and get a model",
    "uninstall": "remove the hook, and restore what was there",
    "init": "set up this repository's GitHub workflows",
    "status": "check the hook, the model and the workflows",
    "score": "estimate how likely commits are to contain a defect",
    "review": "show what the risk comment would say about this branch",
    "train": "learn from this repository's history",
    "mine": "write each commit's metrics and label as CSV",
    "origin": "find the commits that introduced the bug that a fix repairs",
    "evaluate": "measure the model on this history, or on tables",
    "report": "write an HTML page on whether the scores can be trusted here",
    "explain": "run the tests, and find the cause of a failure by experiment",
    "trace": "run the tests, recording the lines that each one runs",
    "import": "turn another tool's per-test coverage into a trace",
    "diagnose": "rank the suspects of a failed, traced test run",
    "troubleshoot": "run the tests that best separate the suspects",
    "serve": "run the GitHub App",
    "app": "register the GitHub App ('app create')",
    "jobs": "list the App's failed jobs, or retry them",
    "pre-push": "score a push (the hook runs this)",
}
_HOOK_COMMANDS = ("install", "uninstall", "status")
_TEST_COMMANDS = ("explain", "trace", "troubleshoot")
_BLAS_THREADS = "OPENBLAS_NUM_THREADS"
_MIN_FREE_BYTES_FOR_SCIPY = 200 * 2**20


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit code."""
    closed_output = _replace_closed_streams()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    gc.set_threshold(50_000)  # A history is millions of objects that live long and form no cycles.
    try:
        try:
            code = _dispatch(argv)
        finally:
            _flush_output()
    except KcojitError as error:
        warn(str(error))
        return 1
    except BrokenPipeError:  # The reader closed the pipe, as `head` does.
        return 141
    except MemoryError as error:
        error.__traceback__ = None  # Its frames hold the memory that printing needs.
        warn(OUT_OF_MEMORY)
        return 1
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        message = _describe(error)
        if message is None:
            raise
        warn(message)
        return 1
    if closed_output and closed_output.was_written:
        warn("standard output is closed, so the result is not shown. To discard it, use '>/dev/null'.")
        return code or 1
    return code


def _dispatch(argv: Sequence[str] | None) -> int:
    parser = _main_parser()
    chosen = parser.parse_args(argv)
    if not chosen.words:
        parser.print_help(sys.stderr)
        return 2
    name, *words = chosen.words
    if name not in COMMANDS:
        parser.error(f"unknown command '{name}'")
    if sys.platform == "win32" and name in _HOOK_COMMANDS:
        raise KcojitError(
            "the hook needs Linux, macOS or WSL. On Windows, run 'kcojit score' before you push."
        )
    if chosen.folder:
        _enter(chosen.folder)

    command = _load(name)
    command_parser = _Parser(
        prog=f"kcojit {name}", description=command.__doc__, formatter_class=parser.formatter_class
    )
    command.add_arguments(command_parser)
    return int(command.run(command_parser.parse_args(words)))


class _Parser(argparse.ArgumentParser):
    """An argument parser whose errors are one line long."""

    def error(self, message: str) -> NoReturn:
        warn(f"{message}. See '{self.prog} --help'.")
        raise SystemExit(2)


def _main_parser() -> _Parser:
    epilog = "commands:"
    for name, summary in COMMANDS.items():
        epilog += f"\n  {name:<12} {summary}"
    parser = _Parser(
        prog="kcojit",
        usage="kcojit [-C PATH] COMMAND ...",
        description="Finds the change that broke your tests, and scores commits for the risk of a defect.",
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"kcojit {__version__}")
    parser.add_argument("-C", dest="folder", metavar="PATH", help="run as if started in PATH")
    parser.add_argument("words", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)
    return parser


def _enter(folder: str) -> None:
    try:
        os.chdir(folder)
    except OSError as error:
        raise KcojitError(f"cannot enter {folder}: {error.strerror}. Give -C an existing folder.") from error


def _load(name: str) -> ModuleType:
    """Import a command's module."""
    module = f"kcojit.cli.{name.replace('-', '_')}"
    if name == "mine":
        os.environ.setdefault(_BLAS_THREADS, "1")  # It uses no BLAS, whose idle threads cost CPU time.
    if not _has_memory_limit():
        return importlib.import_module(module)

    # Make libraries raise an error at the limit, instead of hanging or printing warnings.
    warnings.filterwarnings("ignore", "tqdm:disabling monitor")
    if _ScipyGuard not in sys.meta_path:
        sys.meta_path.insert(0, _ScipyGuard)

    # Each thread of numpy's BLAS reserves memory. If one cannot start, BLAS interrupts the process.
    was_set = _BLAS_THREADS in os.environ
    os.environ.setdefault(_BLAS_THREADS, "1")
    command = importlib.import_module(module)
    if name in _TEST_COMMANDS and not was_set:
        del os.environ[_BLAS_THREADS]  # The user's tests must not inherit it.
    return command


def _has_memory_limit() -> bool:
    """Return whether `ulimit -v` or `ulimit -d` limits this process."""
    if sys.platform == "win32":
        return False
    import resource

    for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
        soft_limit, _ = resource.getrlimit(kind)
        if soft_limit != resource.RLIM_INFINITY:
            return True
    return False


class _ScipyGuard:
    """An import finder that fails early, because scipy's BLAS retries a failed allocation forever."""

    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> None:
        if name == "scipy":
            bytes(_MIN_FREE_BYTES_FOR_SCIPY)  # Reserves the memory without using it, or raises MemoryError.


def _describe(error: Exception) -> str | None:
    """Return the message for a problem of the machine or the installation, or None for a bug in kcojit."""
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    if isinstance(error, ImportError):
        cause = str(error).strip().rpartition("\n")[2].rstrip(".")
        return f"cannot load a library: {cause}. Check the free memory, or install kcojit again."
    if isinstance(error, OSError):
        cause = error.strerror or str(error)
        if error.filename:
            cause = f"{error.filename}: {cause}"
        return f"{cause}. Check the permissions and the free space, also of the folder for temporary files."
    return None


class _ClosedOutput(io.FileIO):
    """The replacement for a closed standard output. It remembers whether anything was lost."""

    was_written = False

    def write(self, data: "ReadableBuffer", /) -> int:
        self.was_written = True
        return super().write(data)


def _replace_closed_streams() -> _ClosedOutput | None:
    """Put the null device in the place of each closed stream. Return the new standard output, if any."""
    output = None
    if sys.stdin is None:
        sys.stdin = io.TextIOWrapper(io.FileIO(_open_null(), "r"), "utf-8")
    if sys.stdout is None:
        output = _ClosedOutput(_open_null(), "w")
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(output), "utf-8")
    if sys.stderr is None:
        sys.stderr = io.TextIOWrapper(io.FileIO(_open_null(), "w"), "utf-8", "backslashreplace")
    return output


def _flush_output() -> None:
    """Flush standard output. If that fails, it fails only here, and not again when Python exits."""
    try:
        sys.stdout.flush()
    except OSError:
        discard(sys.stdout)
        raise


def _open_null() -> int:
    # This takes the lowest free descriptor, the closed stream's, which a data file would take otherwise.
    descriptor = os.open(os.devnull, os.O_RDWR)
    os.set_inheritable(descriptor, True)
    return descriptor
