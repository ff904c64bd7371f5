import gzip
import os
import resource
import signal
import string
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

import kcojit as package
from kcojit.recorder.writer import GrowingGzip


def test_a_second_run_replaces_the_first_and_spares_other_files(suite):
    suite.record()
    (red,) = suite.folder.glob("kcojit-traces/*.gz")
    theirs = {"kcojit-traces/notes.txt": "mine", "kcojit-traces/trace-kept.bak": red.read_bytes()}
    suite.repo.write(theirs)

    assert suite.record("-k", "add").code == 0

    assert suite.diagnose()["files"] == []
    assert all((suite.folder / name).exists() for name in theirs)
    assert "kcojit-traces" not in suite.repo.git("status", "--porcelain")


def test_a_run_that_records_no_test_keeps_the_trace(suite):
    suite.record()
    earlier = suite.text

    mistyped = suite.kcojit(suite.folder, "trace", "--", "pytets")
    assert (mistyped.code, "cannot run 'pytets'" in mistyped.refusal) == (127, True)

    for command, code in [
        (["sh", "-c", "exit 7"], 7),
        (suite.command("--wrong"), 4),
        (suite.command("-kz_"), 5),
    ]:
        done = suite.kcojit(suite.folder, "trace", "--", *command)
        assert (done.code, "nothing was recorded" in done.err, suite.text) == (code, True, earlier)


def trace_apart(suite, *options, largest_file=resource.RLIM_INFINITY):
    """`kcojit trace` in a process of its own. Without the variable, bytecode would be left cut short."""
    return subprocess.run(
        [sys.executable, "-m", "kcojit", "trace", "--", *suite.command(*options)],
        cwd=suite.folder,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1", "TMPDIR": str(suite.folder.parent)},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file)),
        capture_output=True,
        text=True,
    )


def test_a_full_disk_or_a_kill_costs_neither_the_tests_nor_the_earlier_trace(suite):
    suite.record()
    (earlier,) = suite.folder.glob("kcojit-traces/*.gz")
    content = earlier.read_bytes()

    for room in (100, 100_000):  # Too little for the plugin, and too little for its working files.
        done = trace_apart(suite, "-k", "add", largest_file=room)
        assert (done.returncode, "4 passed" in done.stdout) == (0, True)
        assert "nothing was recorded" in done.stderr
        assert earlier.name in done.stderr

    killing = "import os, calc\ndef test_a(): calc.add(1, 1); os.kill(os.getppid(), 9); os._exit(1)"
    suite.write({"tests/test_a.py": killing})
    assert trace_apart(suite).returncode == -signal.SIGKILL
    assert earlier.read_bytes() == content
    assert suite.outcomes == {"tests/test_a.py::test_a": "unfinished"}
    assert suite.lines("test_a") == {5, 9}
    assert "cut short" in suite.diagnose()["summary"]
    assert not list(suite.folder.parent.glob("kcojit-*/lib"))

    suite.record("-k", "subtract")
    assert len(list(suite.folder.glob("kcojit-traces/*.gz"))) == 1
    assert "cut short" not in suite.diagnose()["summary"]


@pytest.mark.parametrize("room", [0, 5, 60, 90])
def test_a_file_that_runs_out_of_room_stays_whole_or_goes(tmp_path, room):
    path, written = tmp_path / "trace.gz", b""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with suppress(OSError), closing(GrowingGzip(path, b"")) as file:
            for letter in string.ascii_letters:
                file.append(letter.encode())
                written += letter.encode()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    assert [gzip.decompress(left.read_bytes()) for left in tmp_path.iterdir()] == [written] * (room > 5)


def test_bad_arguments_are_refused_before_anything_runs(kcojit, tmp_path):
    (tmp_path / "taken").write_text("mine")

    assert "no command" in kcojit(tmp_path, "trace", "--").refusal
    assert "cannot write" in kcojit(tmp_path, "trace", "--output", "taken", "--", "touch", "ran").refusal
    assert [path.name for path in tmp_path.iterdir()] == ["taken"]


def test_a_signal_reaches_the_command_and_only_the_standard_library_is_needed(tmp_path):
    waiting = (
        "import signal, sys; signal.signal(15, lambda *_: sys.exit(42)); print(flush=True); signal.pause()"
    )
    # -S leaves site-packages off the path.
    command = [
        sys.executable,
        "-S",
        "-m",
        "kcojit",
        "-C",
        tmp_path,
        "trace",
        "--",
        sys.executable,
        "-c",
        waiting,
    ]
    with subprocess.Popen(
        command, cwd=Path(package.__file__).parent.parent, stdout=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)

    assert process.returncode == 42
