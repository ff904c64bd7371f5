"""A command that outlasts its time limit."""

import os
import signal
import subprocess
import sys
import time

import pytest

from kcojit.runners import process
from kcojit.runners.launch import RunOptions, record
from kcojit.runners.process import run_command

HANGING = """
    import os, signal, subprocess, sys, time
    import calc

    DAEMON = '''
    import os, signal, time
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    if id := os.fork():
        print(id)
    else:
        os.setsid(), os.close(1), time.sleep(600)
    '''

    def test_hang():
        calc.add(1, 1)
        daemon = subprocess.check_output([sys.executable, "-c", DAEMON], text=True)
        with open("ids.new", "w") as file:
            print(os.getpid(), daemon, file=file)
        os.rename("ids.new", "ids")
        time.sleep(600)
"""


def test_a_hung_test_is_recorded_and_no_process_is_left(suite, monkeypatch):
    suite.write({"tests/test_hang.py": HANGING})
    ids, clock = suite.folder / "ids", time.monotonic
    # The limit passes when the test has begun to hang, however slow the machine is.
    monkeypatch.setattr(time, "monotonic", lambda: clock() + 100 * ids.exists())
    monkeypatch.setattr(process, "GRACE_SECONDS", 0.5)
    monkeypatch.chdir(suite.folder)

    command = ["sh", "-c", '"$@"; touch went-on', "sh", *suite.command()]
    recording = record(command, suite.folder / "kcojit-traces", RunOptions(timeout=100))

    assert (recording.exit_code, recording.timed_out, recording.interrupted) == (124, True, False)
    assert (suite.test("test_hang").outcome, suite.lines("test_hang")) == ("unfinished", {5, 9})
    assert not (suite.folder / "went-on").exists()
    for id in ids.read_text().split():
        with pytest.raises(ProcessLookupError):
            os.kill(int(id), 0)


def test_a_command_that_ends_in_time_keeps_its_exit_code():
    assert run_command([sys.executable, "-c", "exit(124)"], os.environ, timeout=100) == (124, False, False)


def test_a_signal_that_comes_while_the_command_starts_reaches_it(monkeypatch):
    class Signalled(subprocess.Popen):
        def __init__(self, *arguments, **options):
            super().__init__(*arguments, **options)
            signal.raise_signal(signal.SIGTERM)

    monkeypatch.setattr(subprocess, "Popen", Signalled)

    assert run_command(["sleep", "100"], os.environ, timeout=100) == (143, True, False)
