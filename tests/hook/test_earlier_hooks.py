"""A hook that was there first keeps working, and comes back."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from kcojit.git.repository import Repository
from kcojit.hook.install import install_hook, installation_lock, remove_hook

RECORD = 'printf "%s\\n" "$@" >>../seen; cat >>../seen; test ! -e ../veto\n'
IN_PYTHON = f"""#!{sys.executable}
import os, sys
with open(os.path.join(os.path.dirname(sys.argv[0]), os.path.basename(sys.argv[0]) + ".conf")) as conf:
    os.execv("/bin/sh", ["sh", "-c", conf.read(), "sh", *sys.argv[1:]])
"""


def plain(clone):
    clone.script(clone.hook, f"#!/bin/sh\n{RECORD}", mode=0o750)


def without_shebang(clone):
    clone.script(clone.hook, RECORD)


def dispatcher(clone):
    clone.script(".git/hooks/pre-push.d/record", f"#!/bin/sh\n{RECORD}")
    clone.script(clone.hook, '#!/bin/sh -eu\nexec "$(find "$0.d" -type f)" "$@"', mode=0o777)


def python_with_a_neighbour(clone):
    clone.write({".git/hooks/pre-push.conf": RECORD})
    clone.script(clone.hook, IN_PYTHON)


def relative_link(clone):
    clone.script("tools/any-hook", f'#!/bin/sh\n[ "${{0##*/}}" = pre-push ] || exit 0\n{RECORD}')
    clone.hook.symlink_to("../../tools/any-hook")


def link_to_a_neighbour(clone):
    clone.script(".git/hooks/any-hook", f"#!/bin/sh\n{RECORD}")
    clone.hook.symlink_to("any-hook")


@pytest.mark.parametrize(
    "arrange",
    [plain, without_shebang, dispatcher, python_with_a_neighbour, relative_link, link_to_a_neighbour],
)
def test_it_gets_the_same_input_keeps_its_veto_and_is_restored(clone, arrange, tmp_path):
    arrange(clone)
    id = clone.commit("Caf\u00e9 $HOME \\n %s", {"src/new.py": "x = 1\n"})
    seen, targets = tmp_path / "seen", ("origin", "main", "HEAD^{/Caf\u00e9 .HOME}:refs/heads/side")
    clone.push("--dry-run", *targets)
    expected, before = seen.read_bytes(), clone.snapshot()
    assert expected.count(id.encode()) == 2
    seen.unlink()

    clone.install()
    clone.install()
    (tmp_path / "veto").touch()
    push = clone.push(*targets)

    assert (push.went_through, push.scored) == (False, [id[:7]])
    assert seen.read_bytes() == expected
    assert clone.kcojit("uninstall").code == 0
    assert clone.snapshot() == before


@pytest.mark.parametrize("arrange", [plain, dispatcher])
def test_it_runs_when_there_is_nothing_to_push_and_when_kcojit_is_broken(clone, arrange, tmp_path):
    arrange(clone)
    clone.install()
    assert clone.push().went_through
    assert (tmp_path / "seen").read_text() == f"origin\n{clone.origin.path}\n"
    clone.write({".kcojit.yml": "nonsense"})
    id = clone.change()
    assert clone.push().went_through
    assert id in (tmp_path / "seen").read_text()


@pytest.mark.parametrize("kind", ["not executable", "dangling link"])
def test_one_that_git_ignored_stays_ignored(clone, kind):
    if kind == "dangling link":
        clone.hook.symlink_to("nowhere")
    else:
        clone.script(clone.hook, '#!/bin/sh\necho "$0"; exit 1\n', mode=0o644)
    before = clone.snapshot()
    clone.install()
    assert clone.scores_next_push()
    clone.kcojit("uninstall")
    assert clone.snapshot() == before


def test_a_missing_hooks_folder_is_made_and_a_moved_clone_still_works(clone, tmp_path):
    shutil.rmtree(clone.hook.parent)
    clone.install()
    clone.path = clone.path.rename(tmp_path / "it's moved")
    assert clone.scores_next_push()


def test_a_hook_that_overwrote_the_launcher_is_chained_and_the_first_is_kept(clone):
    clone.script(clone.hook, "#!/bin/sh\necho first\n")
    clone.install()
    clone.hook.write_text("#!/bin/sh\necho second\n")
    assert "was replaced" in clone.kcojit("status").out

    assert "before-kcojit.1.pre-push" in clone.install().err

    assert "second" in clone.push().out
    clone.kcojit("uninstall")
    assert "second" in clone.hook.read_text()
    assert "first" in clone.hook.with_name("before-kcojit.1.pre-push").read_text()


def test_a_hook_that_wrapped_the_launcher_makes_no_loop(hooked):
    hooked.hook.rename(hooked.hook.with_name("wrapped"))
    hooked.script(hooked.hook, '#!/bin/sh\nexec .git/hooks/wrapped "$@"\n')
    hooked.install()
    assert hooked.scores_next_push()


@pytest.mark.parametrize("second_command", ["install", "uninstall"])
def test_a_second_command_waits_for_an_install_that_is_half_done(clone, second_command, monkeypatch):
    clone.script(clone.hook, "#!/bin/sh\necho vetoed; exit 1\n")
    before = clone.snapshot()
    # The second process reports when it starts to wait for a lock.
    script = (
        "import sys; from kcojit.cli.main import main\n"
        "sys.addaudithook(lambda event, _: event == 'fcntl.flock' and print(flush=True))\n"
        f"sys.exit(main(['{second_command}']))"
    )
    started = []
    copy = shutil.copy2

    def start_second_then_copy(*arguments, **options):
        second = subprocess.Popen([sys.executable, "-c", script], cwd=clone.path, stdout=subprocess.PIPE)
        started.append(second)
        assert second.stdout.readline() == b"\n"
        return copy(*arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copy2", start_second_then_copy)
        clone.install()

    (second,) = started
    second.communicate()
    assert second.returncode == 0
    assert clone.push().out.count("vetoed") == 1
    clone.kcojit("uninstall")
    assert clone.snapshot() == before


def test_the_lock_has_one_holder_at_a_time(clone):
    repository = Repository.discover(clone.path)
    only_one = clone.path / "only-one"

    def hold(_):
        with installation_lock(repository):
            only_one.mkdir()
            only_one.rmdir()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(hold, range(400)))


class Killed(BaseException):
    pass


@pytest.mark.parametrize("action", [install_hook, remove_hook])
def test_a_kill_at_any_step_loses_nothing(clone, action, monkeypatch):
    clone.script(clone.hook, "#!/bin/sh\necho vetoed; exit 1\n")
    before, repository = clone.snapshot(), Repository.discover(clone.path)

    def is_killed_at(step):
        steps = count()

        def mortal(change):
            def changing(*arguments, **options):
                if next(steps) >= step:  # No cleaning up runs after a kill.
                    raise Killed
                return change(*arguments, **options)

            return changing

        with monkeypatch.context() as patch:
            for name in ("mkdir", "replace", "rename", "unlink", "rmdir", "chmod"):
                patch.setattr(os, name, mortal(getattr(os, name)))
            try:
                list(action(repository))
            except Killed:
                return True
        return False

    for step in count():
        if action is remove_hook:
            list(install_hook(repository))
        if not is_killed_at(step):
            break
        assert "vetoed" in clone.push().out
        list(remove_hook(repository))
        for draft in (clone.path / ".git").rglob(".*.tmp"):
            draft.unlink()
        assert clone.snapshot() == before
    assert step > 3


@pytest.mark.parametrize("lfs_comes", ["before", "after"])
def test_git_lfs_still_uploads(clone, lfs_comes):
    if lfs_comes == "after":
        clone.install()
    clone.tool("git-lfs", "install", "--local", "--skip-repo")
    clone.tool("git-lfs", "track", "*.bin")  # This adds its hook, or silently fails to.
    if lfs_comes == "before":
        clone.install()
    id = clone.commit("Add data", {"data.bin": b"large"})

    assert clone.push().scores(id)

    uploaded = [path.read_bytes() for path in clone.origin.path.glob("lfs/objects/*/*/*")]
    assert uploaded == [b"large"]
