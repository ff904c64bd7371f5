import os
import shlex
import subprocess
import sys

import pytest

from kcojit.git.blobs import open_files
from kcojit.git.repository import GitError, Repository

from support import source

COMMANDS = [("train",), ("score",), ("mine", "--output", "out.csv"), ("origin", "HEAD")]


@pytest.mark.parametrize("command", COMMANDS)
def test_outside_a_repository(tmp_path, kcojit, command):
    assert "not in a git repository" in kcojit(tmp_path, *command).refusal


@pytest.mark.parametrize("command", COMMANDS)
def test_an_empty_repository(repo, kcojit, command):
    assert "no commits yet" in kcojit(repo, *command).refusal


@pytest.mark.parametrize(
    "command",
    [("train", "nope"), ("score", "nope..HEAD"), ("score", "HEAD^{tree}"), ("origin", "--", "--all")],
)
def test_an_unknown_revision(repo, kcojit, command):
    repo.commit("Start", {"a.py": source(1)})

    assert "unknown revision" in kcojit(repo, *command).refusal


def test_failed_training_keeps_the_last_good_model(trained, kcojit):
    path = trained.path / ".git/kcojit/model.npz"
    good = path.read_bytes()
    assert "no remote" in kcojit(trained, "train", "--publish").refusal
    trained.write({".kcojit.yml": "samplr: none\n"})
    assert "Did you mean 'sampler'?" in kcojit(trained, "train").refusal

    assert path.read_bytes() == good


def test_a_damaged_model_names_its_cure(trained, kcojit):
    (trained.path / ".git/kcojit/model.npz").write_bytes(b"junk")

    assert "damaged. Run 'kcojit train'" in kcojit(trained, "score").refusal


def test_an_output_that_cannot_be_written(repo, kcojit):
    repo.commit("Start", {"a.py": source(1)})

    assert "cannot write" in kcojit(repo, "mine", "--output", "a.py/out.csv").refusal


def test_mistyped_words(tmp_path, kcojit):
    assert "unknown command 'scor'" in kcojit(tmp_path, "scor").refusal
    assert "kcojit score --help" in kcojit(tmp_path, "score", "--format", "xml").refusal
    assert "cannot enter" in kcojit(tmp_path / "absent", "score").refusal


def test_a_git_that_dies_is_not_taken_for_a_closed_pipe(repo):
    repo.commit("Start", {"a.py": source(1)})

    with open_files(Repository.discover(repo.path)) as files:
        for path in ["../outside", "a.py", "b.py"]:  # The first is fatal to git.
            with pytest.raises(GitError, match="cannot read the attributes"):
                files.attributes(path)


def test_help_into_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)

    done = subprocess.run([sys.executable, "-m", "kcojit", "--help"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)

    assert done.stderr == b""


def run_in_shell(folder, line):
    """Run a shell line in which `kcojit` is this installation, with Python's usual buffering."""
    script = f'kcojit() {{ exec {shlex.quote(sys.executable)} -m kcojit "$@"; }}; {line}'
    environment = dict(os.environ)
    environment.pop("PYTHONUNBUFFERED", None)
    environment.pop("OPENBLAS_NUM_THREADS", None)
    command = ["sh", "-c", script]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=120)


only_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and a working 'ulimit -v'")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("kcojit score HEAD >&-", "standard output is closed"),
        ("kcojit mine --output - <&- >&-", "standard output is closed"),
        pytest.param("kcojit status >/dev/full", "No space left", marks=only_linux),
        pytest.param("ulimit -v 45000; kcojit score HEAD", "not enough memory", marks=only_linux),
        pytest.param("ulimit -v 210000; kcojit train", "not enough memory", marks=only_linux),
    ],
)
def test_a_failure_of_the_machine_is_one_line(repo, line, cause):
    repo.commit("Start", {"a.py": source(1)})

    done = run_in_shell(repo.path, line)

    assert done.returncode == 1
    (message,) = done.stderr.splitlines()
    assert cause in message


def test_a_closed_standard_error_keeps_messages_out_of_the_output(tmp_path):
    done = run_in_shell(tmp_path, "kcojit score 2>&-")

    assert (done.returncode, done.stdout) == (1, "")


@pytest.mark.parametrize("code", [0, 3])
@pytest.mark.parametrize(
    "streams", [">&-", "2>&-", "<&- >&- 2>&-", pytest.param("2>/dev/full", marks=only_linux)]
)
def test_trace_keeps_the_exit_code_whatever_becomes_of_its_output(repo, streams, code):
    done = run_in_shell(repo.path, f"kcojit trace -- sh -c 'echo output; exit {code}' {streams}")

    assert done.returncode == code
    assert "Traceback" not in done.stderr


@only_linux
@pytest.mark.parametrize("command", ["trace", "explain"])
def test_traced_tests_do_not_inherit_the_thread_limit(repo, command):
    done = run_in_shell(repo.path, f"ulimit -v 4000000; kcojit {command} -- env 2>&1")

    assert "PATH=" in done.stdout
    assert "OPENBLAS_NUM_THREADS" not in done.stdout


def test_memory_that_runs_out_during_a_command(repo, kcojit, monkeypatch):
    monkeypatch.setattr(Repository, "discover", lambda start: bytearray(sys.maxsize // 2))

    assert "not enough memory" in kcojit(repo, "score").refusal


def test_windows_is_told_that_the_hook_needs_wsl(repo, kcojit, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")

    assert "WSL" in kcojit(repo, "install").refusal
