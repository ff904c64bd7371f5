import os
import shutil
import signal

import pytest

from kcojit.runners import checkpoint, second_run
from kcojit.runners.second_run import SecondRun, named_paths

LAST_FAILED = ".pytest_cache/v/cache/lastfailed"


@pytest.fixture
def guard(repo, tmp_path, monkeypatch):
    repo.commit("Start", {"cart.py": "code", "__snapshots__/old.ambr": "old", "expected.txt": "old"})
    monkeypatch.chdir(repo.path)
    (tmp_path / "scratch").mkdir()
    with SecondRun([repo.path], tmp_path / "scratch") as guard:
        yield guard
    assert list((tmp_path / "scratch").iterdir()) == []


def contents(folder):
    found = {}
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if path.is_symlink():
            found[name] = path.readlink()
        elif path.is_file() and not name.startswith(".git/"):
            found[name] = path.read_text()
    return found


def test_every_kind_of_change_is_undone_even_after_an_interrupt(repo, guard, tmp_path):
    root = repo.path
    repo.write({"html/index.html": "first", "report.xml": "first", "data/kept": "first", "run.sh": "first"})
    (root / "latest").symlink_to("report.xml")
    (outside := tmp_path / "outside").mkdir()
    (outside / "precious").touch()
    before, status = contents(root), (root / "run.sh").stat()

    def change_everything():
        with guard.second_run():
            shutil.rmtree(root / "html")
            shutil.rmtree(root / "data")
            (root / "data").symlink_to(outside)
            (root / "report.xml").unlink()
            (root / "latest").unlink()
            repo.write({"report.xml/inner": "", "new/deep/file": "", "run.sh": "other", "latest": "file"})
            (root / "run.sh").chmod(0o400)
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        change_everything()

    after = (root / "run.sh").stat()
    assert (contents(root), (root / "new").exists(), guard.not_restored) == (before, False, [])
    assert (after.st_mode, after.st_mtime_ns) == (status.st_mode, status.st_mtime_ns)
    assert [path.name for path in outside.iterdir()] == ["precious"]


def test_a_signal_does_not_cut_the_restoring_short(repo, guard, monkeypatch):
    copy = shutil.copy2

    def copy_under_a_signal(*paths, **options):
        os.kill(os.getpid(), signal.SIGINT)
        copy(*paths, **options)

    with guard.second_run():
        repo.write({"cart.py": "other"})
        monkeypatch.setattr(shutil, "copy2", copy_under_a_signal)

    assert (repo.path / "cart.py").read_text() == "code"


@pytest.mark.parametrize("start_files", [100, 1])
def test_the_second_run_starts_from_what_the_first_did(repo, guard, monkeypatch, start_files):
    monkeypatch.setattr(second_run, "MAX_START_FILES", start_files)  # With one, the rest must come from git.
    repo.write({LAST_FAILED: "earlier"})
    start = contents(repo.path)
    guard.note_start()
    built = {"pkg/_version.py": "1", ".venv/pyvenv.cfg": "", ".venv/installed": "", ".hypothesis/x": ""}
    repo.write(built | {LAST_FAILED: "now", "expected.txt": "new", "snapshots/snap_a.py": "", "out/a": ""})
    (repo.path / "cart.py").unlink()
    end = contents(repo.path)

    with guard.second_run():
        assert (contents(repo.path), (repo.path / "out").exists()) == (start | built, False)

    assert contents(repo.path) == end


def test_without_the_start_only_snapshots_and_caches_are_reset(repo, guard):
    start = contents(repo.path)
    earlier_steps = {"cart.py": "patched", "generated.json": "{}"}
    repo.write(
        earlier_steps | {LAST_FAILED: "", "__snapshots__/old.ambr": "new", "__snapshots__/new.ambr": ""}
    )
    end = contents(repo.path)

    with guard.second_run():
        assert contents(repo.path) == start | earlier_steps

    assert contents(repo.path) == end


def test_packages_and_databases_are_neither_copied_nor_changed(repo, guard, tmp_path):
    skipped = ["node_modules/a/index.js", "env/lib/a.py", "conda/conda-meta/a", "pg/PG_VERSION"]
    repo.write(dict.fromkeys(skipped, "large") | {"env/pyvenv.cfg": "", "env/junit.xml": "first"})

    with guard.second_run():
        assert "large" not in contents(tmp_path / "scratch").values()
        repo.write(dict.fromkeys([*skipped, "env/junit.xml"], "second"))

    after = contents(repo.path)
    assert ({after[name] for name in skipped}, after["env/junit.xml"]) == ({"second"}, "first")


def test_a_file_over_the_limit_is_not_reset_and_is_named_if_it_changes(repo, guard, monkeypatch):
    monkeypatch.setattr(second_run, "MAX_SAVED_BYTES", 50)
    guard.note_start()
    repo.write({"large": "x" * 51, "report": "first"})

    with guard.second_run():
        assert (repo.path / "large").exists()
        repo.write({"large": "second", "report": "second"})

    assert (guard.not_restored, (repo.path / "report").read_text()) == ([repo.path / "large"], "first")


def test_nothing_is_deleted_from_a_folder_that_was_not_listed(repo, guard, monkeypatch):
    monkeypatch.setattr(checkpoint, "MAX_ENTRIES", 3)
    before = contents(repo.path)

    with guard.second_run():
        pass

    assert contents(repo.path) == before


@pytest.mark.parametrize(
    "script",
    [
        "pytest --junitxml={out}/a.xml",
        "pytest --cov-report=xml:{out}/a.xml",
        'pytest --junitxml "$PLACE/a.xml"',
        "pytest --junitxml=${{PLACE}}/a.xml>log",
        "pytest --junitxml=$env:PLACE/a.xml",
        "TO={out}\npytest --junitxml=$TO/a.xml",
        "cd ../out/inner && pytest --junitxml=../a.xml",
        "bash -c 'pytest --junitxml={out}/a.xml'",
        "sh test.sh",
    ],
)
def test_a_report_that_the_command_names_is_found(tmp_path, script):
    folder, out = tmp_path / "project", tmp_path / "out"
    folder.mkdir()
    (out / "inner").mkdir(parents=True)
    (folder / "test.sh").write_text(f"pytest --junitxml={out}/a.xml")

    assert out / "a.xml" in named_paths(script.format(out=out), folder, {"PLACE": str(out)})


@pytest.mark.parametrize("name", ["run-$$.xml", "$(date +%s)/a.xml", "`date`.xml", ".coverage"])
def test_a_name_that_differs_between_runs_is_watched_through_its_folder(tmp_path, name):
    (tmp_path / "out").mkdir()

    assert tmp_path / "out" in named_paths(f"run --to={tmp_path}/out/{name}", tmp_path / "project", {})


def test_reports_named_in_settings_are_found_and_shared_folders_are_not(tmp_path):
    (folder := tmp_path / "project").mkdir()
    (folder / "pytest.ini").write_text(f"[pytest]\naddopts = --html={tmp_path}/new/a.html\n")
    script = "cd ..; ls / /tmp ~ /usr/lib /var/log/syslog > /dev/null"

    paths = named_paths(script, folder, {"COVERAGE_FILE": f"{tmp_path}/my data"})

    assert {tmp_path / "new", tmp_path / "my data"} <= set(paths)
    assert [path for path in paths if tmp_path not in path.parents] == []
