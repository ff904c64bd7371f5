"""A hook that version 0.2.0 installed, after kcojit itself is upgraded."""

import shlex
import sys
from pathlib import Path

import pytest


@pytest.mark.parametrize("hooks", ["personal_config", "config_hooks"])
def test_it_scores_blocks_can_be_turned_off_and_is_uninstalled(request, clone, hooks):
    request.getfixturevalue(hooks)
    clone.script(clone.hook, "#!/bin/sh\necho my own hook\n")
    before = clone.snapshot()
    clone.install()
    released = Path(__file__).with_name("launcher-0.2.0.sh").read_text()
    for launcher in (clone.hook, clone.path / ".git/kcojit/pre-push"):
        launcher.write_text(released.replace("@PYTHON@", shlex.quote(sys.executable)))

    assert clone.scores_next_push()
    assert clone.kcojit("status").code == 0

    clone.write({".kcojit.yml": "block_above: 0\n"})
    clone.change()
    assert not clone.push().went_through

    clone.git("config", "hook.kcojit.enabled", "false")
    push = clone.push()
    assert push.scores()
    assert push.out.count("my own hook") == 1

    clone.write({".kcojit.yml": None})
    clone.kcojit("uninstall")
    assert clone.snapshot() == before
