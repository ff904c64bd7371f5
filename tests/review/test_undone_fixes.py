import shutil
from pathlib import Path

import pytest

from histories import learnable
from support import source

BEFORE = """def average(prices):
    total = sum(prices)
    return total / len(prices)


def is_free(total, limit):
    return total > limit


def largest(prices):
    if not prices:
        return 0
    return max(prices)
"""
GUARD = "    if not prices:\n        return 0\n"
GUARDED = BEFORE.replace("    total = sum", GUARD + "    total = sum")
FIXED = GUARDED.replace("total > limit", "total >= limit")
UNGUARDED = FIXED.replace(GUARD, "", 1)


@pytest.fixture
def fix(repo):
    repo.commit("Add prices", {"prices.py": BEFORE})
    return repo.commit("Fix the edge cases of prices (#12)", {"prices.py": FIXED})


def undone(result):
    return [(found["path"], found["lines"], found["commit"]) for found in result["findings"]]


@pytest.mark.parametrize("is_trained", [False, True])
def test_a_removed_guard_is_found_after_a_rename_a_reformatting_and_years(
    repo, fix, review, kcojit, is_trained
):
    wrapped = FIXED.replace("if not prices:", "if (\n        not prices\n    ):", 1)
    repo.commit("Reformat", {"prices.py": wrapped})
    repo.commit("Rename", {"prices.py": None, "shop/money.py": wrapped}, days=1000)
    if is_trained:
        assert kcojit(repo, "train").code == 0

    result = review({"shop/money.py": UNGUARDED})

    assert undone(result) == [("shop/money.py", [2, 2], fix)]
    assert (result["findings"][0]["kind"], result["would_comment"]) == ("undoes_fix", True)


@pytest.mark.parametrize(
    ("text", "line"),
    [
        (GUARDED, 9),
        (FIXED.replace(GUARD, "    # if not prices:\n    #     return 0\n", 1), 2),
        (UNGUARDED.replace("sum(prices)", "math.fsum(prices)"), 2),
    ],
    ids=["reversed", "commented out", "beside another edit"],
)
def test_ways_to_undo_a_fix(fix, review, text, line):
    ((path, lines, commit),) = undone(review({"prices.py": text, "other.py": source(200)}))

    assert (path, lines[0], commit) == ("prices.py", line, fix)


@pytest.mark.parametrize(
    "files",
    [
        {"prices.py": FIXED.replace("    ", "\t").replace("total >= limit", "(\n\t\ttotal>=limit\n\t)")},
        {"prices.py": FIXED.replace("prices", "amounts").replace("limit", "minimum")},
        {
            "prices.py": FIXED.replace(
                GUARD + "    total = sum(prices)\n", "    total = sum(prices)\n" + GUARD
            )
        },
        {"prices.py": FIXED.partition("\n\n\n")[2], "average.py": FIXED.partition("\n\n\n")[0]},
        {"prices.py": FIXED.partition("\n\n\n")[2]},
        {"prices.py": FIXED.replace(GUARD + "    return max", "    return max")},
        {"prices.py": FIXED.replace("if not prices:", "if not prices or prices == [None]:", 1)},
        {"prices.py": FIXED.replace("if not prices:\n        return 0", "if not any(prices): return 0.0", 1)},
        {"prices.py": None},
    ],
    ids=[
        "format",
        "rename",
        "move",
        "other file",
        "whole function",
        "twin lines",
        "extend",
        "rewrite",
        "whole file",
    ],
)
def test_what_does_not_undo_a_fix(fix, review, files):
    assert undone(review(files)) == []


@pytest.mark.parametrize(
    ("message", "findings"),
    [
        ("Simplify\n\nThis reverts commit {fix}.", 0),
        ('Revert "Fix the edge cases of prices"', 0),
        ("Revert #12", 0),
        ("Revert #120", 1),
    ],
)
def test_a_declared_revert_is_no_finding(fix, review, message, findings):
    assert len(undone(review({"prices.py": BEFORE}, message=message.format(fix=fix)))) == findings


def test_a_revert_of_the_merge_that_brought_the_fix_is_no_finding(repo, kcojit):
    repo.commit("Add prices", {"prices.py": BEFORE})
    repo.git("switch", "--quiet", "--create", "edges")
    repo.commit("Fix the edge cases", {"prices.py": FIXED})
    repo.git("switch", "--quiet", "main")
    merge = repo.merge("edges")
    repo.git("switch", "--quiet", "--create", "feature")
    repo.git("revert", "--no-edit", "--mainline=1", merge)

    assert undone(kcojit(repo, "review", "--format", "json").json) == []


def test_lines_that_no_fix_wrote_are_no_finding(repo, review):
    repo.commit("Add prices", {"prices.py": BEFORE})
    repo.commit("Allow free carts", {"prices.py": FIXED})

    assert undone(review({"prices.py": BEFORE})) == []


def test_a_fix_of_the_branch_itself_is_no_finding(repo, review):
    repo.commit("Add prices", {"prices.py": BEFORE})
    review({"prices.py": FIXED}, message="Fix the edge cases")

    assert undone(review({"prices.py": UNGUARDED})) == []


def test_a_model_from_before_the_fix_index_finds_it_too(tmp_path, kcojit):
    repo = learnable(tmp_path / "old")
    (repo.path / ".git/kcojit").mkdir()
    shutil.copy(Path(__file__).parents[1] / "released/model-1.npz", repo.path / ".git/kcojit/model.npz")
    fix = repo.git("log", "-1", "--format=%H", "--grep=Fix", "--", "app/module0.py")
    repo.git("switch", "--quiet", "--create", "feature")
    repo.git("revert", "--no-commit", fix)
    repo.commit("Simplify")

    assert [found[2] for found in undone(kcojit(repo, "review", "--format", "json").json)] == [fix]


@pytest.mark.parametrize(("options", "is_shown"), [([], True), (["--filter=blob:none"], False)])
def test_the_hook_shows_it_unless_the_clone_lacks_the_fix(repo, fix, kcojit, tmp_path, options, is_shown):
    repo.commit("Extend", {"prices.py": FIXED + source(3)})
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = repo.clone(tmp_path / "clone", *options)
    assert kcojit(clone, "install").code == 0
    clone.git("config", "kcojit.retrain", "false")
    head = clone.commit("Simplify", {"prices.py": UNGUARDED + source(3)})

    pushed = clone.run("push", "origin", "HEAD:refs/heads/feature")

    assert (pushed.returncode, head[:7] in pushed.stderr) == (0, True)
    assert (f"prices.py:2 undoes the fix {fix[:7]} Fix the edge" in pushed.stderr) == is_shown
