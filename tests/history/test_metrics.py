import math

import pytest

from kcojit.git.blobs import open_files
from kcojit.git.changes import read_changes
from kcojit.git.commits import read_commits
from kcojit.git.repository import Repository
from kcojit.history.metrics import MetricsCalculator
from kcojit.history.mining import mine

from support import DAY, START, source


def test_the_fourteen_metrics_of_a_worked_example(repo, mined):
    repo.commit("Start", {"app/core/a.py": source(10, "a"), "setup.py": source(4, "s")})
    repo.commit("Extend", {"app/core/a.py": source(12, "a")}, author="dev2", days=400)
    repo.commit("Write docs", {"docs/guide.md": "Words.\n"}, days=2)
    last = repo.commit(
        "Fix a crash",
        {"app/core/a.py": source(11, "a"), "app/b.py": source(2, "b"), "setup.py": source(5, "s")},
        days=8,
    )

    assert mined(repo)[last] == pytest.approx(
        {
            "time": START + 411 * DAY,
            "ns": 2,
            "nd": 3,
            "nf": 3,
            "entropy": 1.5,
            "la": 3,
            "ld": 1,
            "lt": (12 + 0 + 4) / 3,
            "fix": 1,
            "ndev": 2,
            "age": (10 + 0 + 410) / 3,
            "nuc": 2,
            "exp": 2,
            "rexp": 1 / 2 + 1,
            "sexp": 1,
            "buggy": 0,
        }
    )


def test_a_renamed_file_keeps_its_past_and_its_old_name_starts_afresh(repo, mined):
    repo.commit("Start", {"old.py": source(20)})
    repo.commit("Extend", {"old.py": source(21)}, author="dev2")
    rename = repo.commit("Rename", {"old.py": None, "new.py": source(21)})
    repo.commit("Reuse the name", {"old.py": source(3, "other")})
    renamed = repo.commit("Extend", {"new.py": source(22)})
    reused = repo.commit("Extend", {"old.py": source(4, "other")})

    rows = mined(repo)

    assert [rows[rename][name] for name in ("nf", "la", "ld", "lt")] == [1, 0, 0, 21]
    assert (rows[renamed]["nuc"], rows[renamed]["ndev"]) == (3, 2)
    assert (rows[reused]["nuc"], rows[reused]["ndev"]) == (1, 1)


def test_a_commit_counts_its_ancestors_and_not_other_branches(repo, mined):
    repo.commit("Start", {"a.py": source(30)})
    repo.git("branch", "side")
    on_main = repo.commit("Append", {"a.py": source(31)})
    repo.git("switch", "side")
    on_side = repo.commit("Prepend", {"a.py": "first = 0\n" + source(30)})
    repo.git("switch", "main")
    merge = repo.merge("side")
    after = repo.commit("Append", {"a.py": "first = 0\n" + source(32)})

    rows = mined(repo)

    assert merge not in rows
    assert [(rows[id]["nuc"], rows[id]["exp"]) for id in (on_main, on_side, after)] == [
        (1, 1),
        (1, 1),
        (3, 3),
    ]
    assert rows[after]["lt"] == 32


def test_mailmap_joins_an_authors_addresses(repo, mined):
    repo.commit("Start", {"a.py": source(1), ".mailmap": "<dev1@example.invalid> <dev2@example.invalid>\n"})
    repo.commit("Extend", {"a.py": source(2)}, author="dev2")
    last = repo.commit("Extend", {"a.py": source(3)})

    row = mined(repo)[last]

    assert (row["ndev"], row["exp"]) == (1, 2)


def test_binary_generated_vendored_and_lock_files_are_left_out(repo, mined):
    repo.commit("Start", {".gitattributes": "/made/** linguist-generated\n"})
    left_out = ("vendor/x.go", "poetry.lock", "package-lock.json", "app.min.js", "api_pb2.py", "made/x.py")
    added = repo.commit(
        "Add", {"a.py": source(2), "logo.bin": b"\0\n\n"} | dict.fromkeys(left_out, source(9))
    )
    moved = repo.commit("Move a binary file", {"logo.bin": None, "icon.bin": b"\0\n\n"})

    rows = mined(repo)

    assert (rows[added]["nf"], rows[added]["la"]) == (1, 2)
    assert rows[moved]["nf"] == 0


@pytest.mark.parametrize("wrong_time", [1, 4_000_000_000], ids=["long past", "future"])
def test_a_wrong_clock_spoils_no_other_commit(repo, mined, wrong_time):
    repo.commit("Start", {"a.py": source(1)})
    wrong = repo.commit("Extend", {"a.py": source(2)}, env={"GIT_COMMITTER_DATE": f"@{wrong_time} +0000"})
    after = repo.commit("Extend", {"a.py": source(3)})

    rows = mined(repo)

    assert [(rows[id]["age"], rows[id]["nuc"], rows[id]["rexp"]) for id in (wrong, after)] == [
        (0, 1, 1),
        (2, 2, 2),
    ]


def test_a_clock_that_ran_years_ahead_does_not_freeze_time(repo, mined):
    repo.commit("Start", {"a.py": source(1)})
    repo.commit("Ahead", {"b.py": source(1)}, env={"GIT_COMMITTER_DATE": f"@{START + 900 * DAY} +0000"})
    after = repo.commit("Extend", {"a.py": source(2)}, days=4)

    assert mined(repo)[after]["age"] == 5


@pytest.mark.parametrize("days_ahead", [900, 50_000])
def test_a_root_whose_clock_ran_ahead_does_not_freeze_time(repo, mined, days_ahead):
    date = f"@{START + days_ahead * DAY} +0000"
    repo.commit("Start", {"a.py": source(1)}, env={"GIT_COMMITTER_DATE": date})
    *_, last = [repo.commit("Extend", {"a.py": source(lines)}) for lines in (2, 3, 4)]

    row = mined(repo)[last]

    assert (row["time"], row["age"]) == (repo.clock, 1)


def test_entropy_grows_with_evenly_changed_files(repo, mined):
    last = repo.commit("Start", {f"{name}.py": source(4, name) for name in "abc"})

    assert mined(repo)[last]["entropy"] == pytest.approx(math.log2(3))


def test_a_change_is_measured_as_its_commit_without_changing_the_index(repo):
    repo.commit("Start", {"app/a.py": source(10, "a")})
    base = repo.commit("Fix a crash", {"app/a.py": source(9, "a")}, days=30)
    repo.git("checkout", "-b", "feature")
    head = repo.commit("Fix a leak", {"app/a.py": source(12, "a"), "app/b.py": source(2, "b")}, days=5)
    repo.git("checkout", "--detach", base)
    other = repo.commit("Fix a hang", {"app/a.py": source(3, "a")}, author="dev2")
    repository = Repository.discover(repo.path)
    index = mine(repository, other).history_index
    before = {name: array.tobytes() for name, array in index.pack().items()}
    (commit,) = read_commits(repository, [head])
    (changes,) = read_changes(repository, [(head, base)])

    with open_files(repository) as files:
        # The id of an indexed commit shows that the id is not used.
        metrics = MetricsCalculator(index, files).measure_only(commit._replace(id=other), changes)

    assert metrics == mine(repository, head).rows[-1].metrics
    assert (metrics.nuc, metrics.ndev, metrics.recent_fixes) == (2, 1, 1)
    assert {name: array.tobytes() for name, array in index.pack().items()} == before


def test_mining_only_the_classic_metrics_changes_neither_them_nor_the_labels(trained):
    repository = Repository.discover(trained.path)

    whole = mine(repository).rows
    classic = mine(repository, classic_only=True).rows

    assert any(row.fixed_at for row in whole)
    assert [row.fixed_at for row in classic] == [row.fixed_at for row in whole]
    assert [row.metrics.classic() for row in classic] == [row.metrics.classic() for row in whole]
