"""An error in kcojit prints one warning, and never stops the push."""

import json
import os
import subprocess
import sys

import pytest

from kcojit.git.repository import Repository
from kcojit.risk.store import local_path


def only_warning(clone):
    id = clone.change()
    push = clone.push("--quiet", "origin", "main")
    assert push.went_through
    assert clone.origin.git("rev-parse", "main") == id
    (line,) = (push.out + push.err).splitlines()
    assert line.startswith("kcojit: push not scored: ")
    return line


def use_interpreter(clone, path):
    clone.hook.write_text(clone.hook.read_text().replace(sys.executable, str(path)))


def sabotage(clone, code):
    """Make the hook's Python run `code` before kcojit."""
    main = "from kcojit.cli.main import main\nsys.exit(main(sys.argv[5:]))"
    clone.write({".git/sabotage.py": f"import sys\n{code}\n{main}"})
    python = clone.script(".git/python", f'#!/bin/sh\nexec {sys.executable} -P .git/sabotage.py "$@"')
    use_interpreter(clone, python)


def test_a_missing_interpreter(hooked, tmp_path):
    use_interpreter(hooked, tmp_path / "gone/python")
    assert "gone/python cannot be run. Run 'kcojit install'" in only_warning(hooked)
    assert (
        "gone/python cannot be run" in json.loads(hooked.kcojit("status", "--format=json").out)["problems"][0]
    )
    hooked.install()
    assert hooked.scores_next_push()


def test_a_hook_that_is_turned_off_does_not_warn(hooked, tmp_path):
    use_interpreter(hooked, tmp_path / "gone/python")
    hooked.git("config", "hook.kcojit.enabled", "false")
    hooked.change()
    assert hooked.push().scores()


def test_an_interpreter_that_lost_kcojit(hooked, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "bare"], check=True)
    use_interpreter(hooked, tmp_path / "bare/bin/python")
    assert "Run 'kcojit status'" in only_warning(hooked)
    assert "No module named 'kcojit'" in hooked.kcojit("status").out


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("raise RuntimeError('two\\nlines')", "code 1"),
        ("import os; os.kill(os.getpid(), 9)", "code 137"),
        ("sys.modules['numpy'] = None", "ModuleNotFoundError"),
    ],
)
def test_a_crash(hooked, code, cause):
    sabotage(hooked, code)
    assert cause in only_warning(hooked)


def test_a_hang(hooked):
    hooked.git("config", "kcojit.timeout", "1")
    hooked.write({".git/info/exclude": ".kcojit.yml"})
    os.mkfifo(hooked.path / ".kcojit.yml")
    assert "took over 1 s" in only_warning(hooked)


def test_a_hang_that_no_signal_interrupts(hooked):
    hooked.git("config", "kcojit.timeout", "1")
    sabotage(
        hooked,
        "import kcojit.hook.push as push\n"
        "push._GRACE_SECONDS = 0\n"
        "push.load_settings = lambda root: (open('.git/hung', 'w'), sum(range(10**12)))",
    )
    assert "Run 'kcojit status'" in only_warning(hooked)
    assert (hooked.path / ".git/hung").exists()


def test_bad_settings(hooked, kcojit):
    hooked.write({".kcojit.yml": "block_abov: 0\n"})
    assert "Did you mean 'block_above'?" in only_warning(hooked)
    hooked.git("config", "kcojit.timeout", "soon")
    assert "kcojit.timeout is 'soon'" in only_warning(hooked)
    assert "kcojit.timeout is 'soon'" in kcojit(hooked, "status").out


def test_a_damaged_model_leaves_the_built_in_one(hooked):
    local_path(Repository.discover(hooked.path)).write_bytes(b"damaged")
    id = hooked.change()
    push = hooked.push()
    assert (push.went_through, push.scored) == (True, [id[:7]])
    (warning,) = push.warnings
    assert "kcojit train" in warning


def test_install_refuses_an_interpreter_that_the_hook_could_not_use(clone, monkeypatch):
    before = clone.snapshot()
    monkeypatch.setattr(sys, "executable", str(clone.script(".git/kcojit/python", "#!/bin/sh\nexit 3\n")))
    assert "cannot load kcojit (code 3)" in clone.kcojit("install").refusal
    assert clone.snapshot() == before
