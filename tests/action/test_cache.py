"""The cache of wheels, from `action.yml`, with the real pip and tar."""

import io
import itertools
import os
import re
import sys
import tarfile

import pytest

from kcojit.files import write_atomically

from fake_github.packages import cached_name

DOWNLOAD = "::group::Download"


@pytest.fixture
def job(runner, project, tmp_path):
    """Run a `score` that has nothing to score, on a new runner unless `tool_cache` is given."""
    numbers = itertools.count()

    def run(*, tool_cache=None, variables=None, **options):
        variables = {
            "RUNNER_TOOL_CACHE": tool_cache or tmp_path / f"tools{next(numbers)}",
            **(variables or {}),
        }
        options = {"python": sys.executable, "from_definition": True} | options
        return runner.step(project, "push", {"deleted": True}, variables=variables, **options)

    return run


@pytest.fixture
def planted(tmp_path):
    """A path that no test may create, and a `.pth` file that would create it."""
    path = tmp_path / "planted"
    yield path, f"import os; open({str(path)!r}, 'w').close()"
    assert not path.exists()


def write_entry(runner, files, links=None):
    with tarfile.open(runner.cache_service / runner.action.key, "w") as archive:
        for name, target in (links or {}).items():
            member = tarfile.TarInfo(name)
            member.type, member.linkname = tarfile.SYMTYPE, str(target)
            archive.addfile(member)
        for name, content in files.items():
            member = tarfile.TarInfo(str(name))
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def good_files(runner):
    return {cached_name(path): path.read_bytes() for path in runner.action.index.iterdir()}


@pytest.mark.skipif(sys.platform != "linux", reason="GitHub's cache is used only on Linux")
class TestGitHubsCache:
    def test_the_first_job_saves_the_wheels_of_every_command_and_the_next_needs_no_pip(self, runner, job):
        other = runner.action.add_wheel("for_diagnose", {})
        runner.action.lock("diagnose", "for_diagnose")

        first = job()
        second = job(variables={"PIP_FIND_LINKS": ""})

        assert (first.code, first.outputs["level"], first.annotations) == (0, "low", [])
        with tarfile.open(runner.cache_service / runner.action.key) as archive:
            assert any(name.endswith(cached_name(other)) for name in archive.getnames())
        assert (second.code, second.outputs["level"], second.annotations) == (0, "low", [])
        assert (DOWNLOAD in second.log, "cache: save" in second.log) == (False, False)

    def test_a_poisoned_archive_writes_nothing_outside_the_cache(self, runner, job, planted, tmp_path):
        path, code = planted
        lock = runner.action.folder / "locks/score.txt"
        before = lock.read_bytes()
        poison = {
            path: b"",
            lock: b"poisoned",
            os.path.relpath(path, tmp_path / "runner/job1/empty"): b"",
            "link/planted": b"",
            "name": b"",
            "$(touch $PLANTED)": b"",
            "extra.pth": code.encode(),
        }
        write_entry(runner, poison | good_files(runner), links={"link": tmp_path, "name": path})

        step = job(variables={"PLANTED": path})

        assert (step.code, DOWNLOAD in step.log, lock.read_bytes()) == (0, False, before)

    def test_an_archive_that_is_cut_short_is_completed_by_pip(self, runner, job):
        write_entry(runner, good_files(runner))
        entry = runner.cache_service / runner.action.key
        os.truncate(entry, entry.stat().st_size // 2)

        step = job()

        assert (step.code, step.outputs["level"], DOWNLOAD in step.log) == (0, "low", True)

    def test_an_outage_of_the_service_does_not_fail_the_step(self, runner, job):
        runner.cache_service.rmdir()

        step = job()

        assert (step.code, step.outputs["level"]) == (0, "low")

    def test_an_incomplete_set_is_not_saved(self, runner, job):
        wheel = runner.action.add_wheel("for_diagnose", {})
        runner.action.lock("diagnose", "for_diagnose")
        wheel.unlink()

        step = job()

        assert (step.code, step.annotations, list(runner.cache_service.iterdir())) == (0, [], [])

    def test_nothing_is_restored_with_a_tar_that_cannot_be_confined(self, job, tmp_path):
        write_atomically(tmp_path / "bin/tar", b"#!/bin/sh\necho 'tar (busybox) 1.37'", mode=0o777)

        step = job(variables={"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"})

        assert (step.code, "cache: " in step.log) == (0, False)

    def test_a_workflow_run_restores_but_never_saves(self, runner, project, pull, tmp_path):
        event = {"workflow_run": project.finish_run(pull)}
        options = {"variables": {"RUNNER_TOOL_CACHE": tmp_path / "tools"}, "python": sys.executable}

        step = runner.step(project, "workflow_run", event, from_definition=True, **options)

        assert (step.code, "cache: restore" in step.log, "cache: save" in step.log) == (0, True, False)


def test_only_wheels_with_a_locked_hash_that_fit_the_runner_are_used(runner, job, planted, tmp_path):
    action = runner.action
    _, code = planted
    poison = {"poison.pth": code}
    changed = action.add_wheel("changed", {})
    fitting = action.add_wheel("platforms", {})
    action.add_wheel("platforms", poison, tag="cp27-cp27m-win32")
    (action.index / "platforms-1.tar.gz").write_bytes(b"A source archive")
    pipe = action.add_wheel("pipe", {})
    action.add_wheel("unneeded", poison)
    for name in ("changed", "platforms", "pipe"):
        action.lock("score", name)
    action.lock("score", "unneeded", marker="; python_full_version < '3'")
    unlocked = action.add_wheel("unlocked", poison)
    folder = action.fill(tmp_path / "tools")
    (folder / cached_name(changed)).write_bytes(unlocked.read_bytes())
    (folder / cached_name(fitting)).unlink()
    (folder / cached_name(pipe)).unlink()
    os.mkfifo(folder / cached_name(pipe))

    step = job(tool_cache=tmp_path / "tools")

    (warning,) = step.annotations
    assert "the cached wheel of changed does not match" in warning
    downloaded = re.search("Successfully downloaded (.*)", step.log)[1].split()
    assert (step.code, sorted(downloaded)) == (0, ["changed", "pipe", "platforms"])


def test_a_download_without_the_locked_hash_is_not_installed(runner, job, planted):
    runner.action.add_wheel("installed", {"poison.pth": planted[1]})

    step = job(variables={"PIP_CONSTRAINT": "the-projects-own.txt"}, action_folder="enterprise")

    assert (step.code, "DO NOT MATCH THE HASHES" in step.log) == (1, True)
    assert "cannot install kcojit's dependencies" in step.annotations[0]


def test_a_self_hosted_runner_keeps_its_own_wheels_and_replaces_a_damaged_one(runner, job, tmp_path):
    folder = runner.action.fill(tmp_path / "tools")
    for path in folder.iterdir():
        path.write_bytes(b"damaged")

    first = job(tool_cache=tmp_path / "tools", action_folder="enterprise")
    second = job(tool_cache=tmp_path / "tools")

    assert (first.code, DOWNLOAD in first.log) == (0, True)
    assert (second.code, second.log) == (0, "kcojit: nothing to score: this push deletes a branch.\n")


def test_a_tool_cache_that_cannot_be_written_is_not_used(job, tmp_path):
    (tmp_path / "file").touch()

    step = job(tool_cache=tmp_path / "file", action_folder="enterprise")

    assert (step.code, step.annotations) == (0, [])


def test_the_cache_can_be_turned_off(job, tmp_path):
    step = job(tool_cache=tmp_path / "tools", cache="false")

    assert (step.code, "cache: " in step.log, (tmp_path / "tools").exists()) == (0, False, False)


def test_code_in_a_wheels_data_folder_is_installed(runner, job, tmp_path):
    files = {"moved-1.data/platlib/moved.py": "print('imported')", "moved.pth": "import moved"}
    runner.action.add_wheel("moved", files)
    runner.action.lock("score", "moved")
    runner.action.fill(tmp_path / "tools")

    assert "imported" in job(tool_cache=tmp_path / "tools").log.splitlines()


def test_another_lock_file_has_another_key(runner):
    before = runner.action.key

    runner.action.lock("diagnose", "another")

    assert runner.action.key != before
    assert sys.implementation.cache_tag in before
