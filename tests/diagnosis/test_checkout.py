"""Which lines count as changed, through `kcojit diagnose` in real repositories."""

import json

import pytest

from kcojit.diagnosis.checkout import diagnose_checkout, diff_since
from kcojit.git.diffs import Edit, FileDiff
from kcojit.git.repository import Repository
from kcojit.recorder.source import checksum
from kcojit.risk.store import LoadedModel

from plain_traces import saved, trace_of
from support import source

FILES = ["a.py", "b.py", "c.py"]
EDITED = source(9).replace("= 4", "= 40")


@pytest.fixture
def base(repo):
    return repo.commit("Start", {".gitignore": "kcojit-traces/\n", **dict.fromkeys(FILES, source(9))})


def record(repo):
    """As the recorder would, for a failing test that runs every line."""
    paths = sorted(repo.path.glob("*.py"))
    lines = {str(number): list(range(1, 10)) for number in range(len(paths))}
    records = [
        {"kcojit_trace": 1, "commit": repo.run("rev-parse", "--verify", "HEAD").stdout.strip()},
        *(
            {"type": "file", "path": at.name, "checksum": checksum(at.read_bytes()), "functions": []}
            for at in paths
        ),
        {"type": "test", "id": "t", "outcome": "failed", "lines": lines},
    ]
    repo.write({"kcojit-traces/trace.jsonl": "\n".join(map(json.dumps, records))})


@pytest.fixture
def changed(kcojit):
    def run(repo, *options):
        files = kcojit(repo, "diagnose", "--format=json", *options).json["files"]
        return {file["path"]: file["lines"] for file in files if file["changed"] and file["failing_tests"]}

    return run


def test_a_branchs_own_work_is_the_default(repo, base, changed):
    repo.commit("Move on", {"c.py": EDITED})
    repo.git("switch", "--create", "topic", base)
    repo.git("config", "diff.noprefix", "true")
    repo.commit("Edit and rename", {"a.py": None, "moved.py": EDITED})
    repo.write({"b.py": EDITED})
    record(repo)

    assert changed(repo) == changed(repo, "--base", "main") == {"moved.py": [5], "b.py": [5]}
    assert changed(repo, "--base", "HEAD") == {"b.py": [5]}
    assert changed(repo, "--no-diff") == {}


def test_on_the_default_branch_it_is_what_is_not_pushed(repo, base, changed, tmp_path):
    clone = repo.clone(tmp_path / "clone")
    record(clone)
    assert changed(clone) == {}

    clone.commit("Edit", {"a.py": EDITED})
    clone.write({"new.py": source(9, "new")})
    record(clone)
    assert changed(clone) == {"a.py": [5], "new.py": list(range(1, 10))}


def test_the_diff_holds_every_changed_file_whether_traced_or_not(repo, base):
    repo.commit("Edit", {"a.py": EDITED, "b.py": None})
    repo.write({"data.csv": "1,2\n3", "logo.png": b"\0", "huge.log": "x" * 2**21})
    repository = Repository.discover(repo.path)
    trace = trace_of({"t": ("failed", {"a.py": [5], "c.py": [5]})})

    diff = diff_since(repository, trace, base, None, LoadedModel(None, "none"))

    assert diff.files["a.py"].edits == [Edit(4, [b"value_4 = 4\n"], 4, [b"value_4 = 40\n"])]
    assert diff.files["b.py"][:2] == ("b.py", None)
    assert diff.files["data.csv"] == FileDiff(None, "data.csv", [Edit(0, [], 0, [b"1,2\n", b"3"])])
    assert diff.files["logo.png"].is_binary
    assert (len(diff.files), diff.unknown) == (5, {"huge.log"})
    assert diagnose_checkout(repository, trace, base).files[0].path == "a.py"


def test_the_diff_is_of_the_source_as_tested(repo, base, changed, kcojit):
    repo.commit("Edit", {"a.py": EDITED})
    record(repo)
    repo.commit("Go on", {"a.py": "\n\n" + EDITED, "b.py": EDITED})

    assert changed(repo, "--base", base) == {"a.py": [5]}
    assert "a.py and 1 more changed after the trace" in kcojit(repo, "diagnose").err


def test_committing_what_was_tested_changes_nothing(repo, base, changed):
    repo.write({"a.py": EDITED})
    record(repo)
    repo.commit("Edit")

    assert changed(repo, "--base", base) == {"a.py": [5]}


def test_a_tested_version_that_is_gone_gives_no_prior(repo, base, changed):
    repo.write({"a.py": EDITED, "b.py": EDITED})
    record(repo)
    repo.write({"a.py": "\n\n" + EDITED})

    assert changed(repo) == {"b.py": [5]}


def test_a_plain_trace_of_another_commit_uses_that_commit(repo, base, changed):
    tested = repo.commit("Edit", {"a.py": EDITED})
    repo.commit("Go on", {"b.py": EDITED})
    repo.write({"t.json": saved({"t": ("failed", dict.fromkeys(FILES, range(1, 10)))}, commit=tested)})

    assert changed(repo, "t.json", "--base", base) == {"a.py": [5]}


def test_an_empty_repository_needs_no_diff(repo, changed, kcojit):
    repo.write({"a.py": source(9)})
    record(repo)

    assert changed(repo) == {}
    assert "no commits yet" in kcojit(repo, "diagnose", "--base", "HEAD").refusal


def test_an_unknown_base_is_refused(repo, base, kcojit):
    record(repo)

    assert "unknown revision 'mian'" in kcojit(repo, "diagnose", "--base", "mian").refusal


def test_the_commit_that_broke_the_test_is_named(repo, base, kcojit):
    repo.git("switch", "--create", "topic")
    guilty = repo.commit("Edit a", {"a.py": EDITED})
    innocent = repo.commit("Edit b, and move a's lines", {"b.py": EDITED, "a.py": "# A note.\n" + EDITED})
    (repo.path / "t.json").write_bytes(saved({"t": ("failed", {"a.py": [2, 6], "b.py": [1]})}))

    commits = kcojit(repo, "diagnose", "t.json", "--format=json").json["commits"]

    assert [(each["id"], round(each["probability"])) for each in commits] == [(guilty, 1), (innocent, 0)]
    chance = f"{commits[0]['probability']:.0%}"
    assert f"Likeliest commit: {guilty[:7]} ({chance})\n  Edit a" in kcojit(repo, "diagnose", "t.json").out
    repo.write({"a.py": "# A note.\n" + EDITED.replace("= 40", "= 41")})
    assert "Likeliest commit" not in kcojit(repo, "diagnose", "t.json").out


@pytest.mark.parametrize("tracking", ["--track", "--no-track"])
def test_a_stale_fork_is_not_the_base(repo, base, changed, tmp_path, tracking):
    clone = repo.clone(tmp_path / "fork").clone(tmp_path / "clone")
    repo.commit("Someone else's work", {"a.py": EDITED})
    clone.git("remote", "add", "--fetch", "upstream", repo.path.as_uri())
    clone.git("switch", "--create", "topic", tracking, "upstream/main")
    clone.commit("Mine", {"b.py": EDITED})
    record(clone)
    assert changed(clone) == {"b.py": [5]}

    clone.git("push", "--set-upstream", "origin", "topic:another-name")
    assert changed(clone) == {"b.py": [5]}


def test_a_branch_that_tracks_a_release_branch_has_that_as_its_base(repo, base, changed, tmp_path):
    repo.git("switch", "--create", "stable")
    repo.commit("A backport", {"a.py": EDITED})
    repo.git("switch", "main")
    clone = repo.clone(tmp_path / "clone")
    clone.git("switch", "--create", "topic", "origin/stable")
    clone.commit("Mine", {"b.py": EDITED})
    record(clone)

    assert changed(clone) == {"b.py": [5]}


def test_uniform_priors_do_not_claim_to_weigh_the_changes(repo, base, kcojit):
    repo.write({"a.py": EDITED})
    record(repo)

    outcome = kcojit(repo, "diagnose", "--priors=uniform", "--base", base)

    assert "Weighing" not in outcome.out
    assert "ignores the changes" in outcome.err


def test_gitattributes_say_which_files_are_tests(repo, base, kcojit):
    ran = {"tests/shipped.py": [1], "a.py": [1], "../outside.py": [1]}
    repo.write({".gitattributes": "tests/shipped.py kcojit=source\na.py kcojit=test\n"})
    repo.write({"t.json": saved({"t": ("failed", ran)})})

    files = kcojit(repo, "diagnose", "t.json", "--format=json").json["files"]

    assert {file["path"] for file in files} == {"tests/shipped.py", "../outside.py"}


def test_a_commit_that_sets_a_line_back_is_a_suspect(repo, base, kcojit):
    repo.git("switch", "--create", "topic")
    repo.commit("Edit both", {"a.py": EDITED, "b.py": EDITED})
    guilty = repo.commit("Set one back", {"a.py": source(9)})
    tests = {"red": ("failed", {"a.py": [5], "b.py": [5]}), "green": ("passed", {"b.py": [5]})}

    found = diagnose_checkout(Repository.discover(repo.path), trace_of(tests))

    assert (found.suspect_commits[0].id, found.files[0].path) == (guilty, "a.py")


def test_a_forgotten_caller_is_found_in_the_tested_source(repo):
    repo.commit("Start", {"lib.py": "def net():\n    pass\n", "use.py": "import lib\nlib.net()\n"})
    repo.write({"lib.py": "def gross():\n    pass\n"})
    trace = trace_of({"red": ("failed", {"use.py": [1, 2], "lib.py": []})})

    found = diagnose_checkout(Repository.discover(repo.path), trace)

    assert found.stale_uses == (("use.py", "<module>", 2, "net", "removed"),)
