"""Finding a run's pull request, and the other runs that bear on it."""

import pytest

from kcojit.github.base_branch import MAX_BASE_DISTANCE

from fake_github import shop
from fake_github.shop import ran, trace_artifact

EXCUSED = "Already failing on `main`"
BLAMED = "`discounted` in `cart.py`"


@pytest.fixture
def advance_main(project, repo):
    def advance(files=None, commits=1):
        for _ in range(commits):
            repo.commit("Go on", files)
        project.push("main")

    return advance


@pytest.fixture
def verdict(project, repo, red_run, answer):
    """The comment on a new pull request that fails the discount test."""

    def diagnose(content=None, **fields):
        pull = project.propose(repo.commit("Rework discounts", {"cart.py": shop.BROKEN_CART}))
        answer(red_run(pull, content, **fields))
        return project.bodies(pull)[0]

    return diagnose


@pytest.mark.parametrize("owner", ["stranger", "team"])
def test_a_pull_request_from_an_owners_second_fork_is_found(project, pull, red_run, answer, owner):
    first, second = (project.propose(pull["head"]["sha"], fork=owner) for _ in range(2))
    for number in range(100):  # They push it off the first page.
        project.pulls[100 + number] = pull | {"number": 100 + number}

    answer(red_run(second))

    assert [len(project.bodies(each)) for each in (pull, first, second)] == [0, 0, 1]


@pytest.mark.parametrize(
    ("distance", "expected"), [(0, EXCUSED), (MAX_BASE_DISTANCE, EXCUSED), (MAX_BASE_DISTANCE + 1, BLAMED)]
)
def test_only_a_run_near_the_tested_base_excuses_a_failure(
    red_run, advance_main, verdict, distance, expected
):
    red_run(None)
    advance_main({"NOTES.md": "Hello\n"}, commits=distance)

    assert expected in verdict()


@pytest.mark.parametrize("path", ["cart.py", "tests/test_cart.py"])
def test_a_failure_that_the_base_may_have_fixed_since_excuses_nothing(red_run, advance_main, verdict, path):
    red_run(None)
    advance_main({path: shop.FILES[path] + "# Fixed.\n"})

    assert BLAMED in verdict()


def test_a_run_of_a_later_base_than_the_tested_one_excuses_nothing(repo, red_run, advance_main, verdict):
    advance_main()
    red_run(None)
    repo.git("switch", "--quiet", "--detach", "main~")

    assert BLAMED in verdict()


def test_a_green_base_run_counts_before_it_is_indexed(project, red_run, advance_main, verdict):
    red_run(None)
    project.stall_search_index()
    advance_main()
    project.finish_run(None, "success")

    assert BLAMED in verdict()


def test_a_red_base_run_counts_before_it_is_indexed(project, red_run, verdict):
    project.stall_search_index()
    red_run(None)

    assert EXCUSED in verdict()


def test_a_base_run_is_found_behind_many_other_runs(project, red_run, verdict):
    red_run(None)
    for _ in range(100):
        project.finish_run(None, "success", head_branch="other", head_sha="a" * 40)

    assert EXCUSED in verdict()


def test_a_rerun_overrules_before_it_is_indexed(project, pull, red_run, answer):
    red = red_run(pull)
    project.stall_search_index()
    project.finish_run(pull, "success", id=red["id"], run_attempt=2)

    assert "supersedes this one" in answer(red)


def test_a_stale_listing_does_not_keep_a_comment_red(project, pull, red_run, answer):
    red = red_run(pull)
    answer(red)
    project.stall_search_index()
    project.finish_run(pull, "success", id=red["id"], run_attempt=2)

    answer(project.finish_run(pull, "success", event="push"))

    assert "Resolved" in project.bodies(pull)[0]


@pytest.mark.parametrize("conclusion", ["failure", "timed_out"])
@pytest.mark.parametrize(("on_base", "expected"), [("unfinished", EXCUSED), ("failed", BLAMED)])
def test_a_hang_is_diagnosed_unless_the_base_has_the_same_hang(
    red_run, verdict, conclusion, on_base, expected
):
    red_run(None, trace_artifact(ran("test_discount", on_base, 6, 7)), conclusion=conclusion)

    assert expected in verdict(
        trace_artifact(ran("test_discount", "unfinished", 6, 7)), conclusion=conclusion
    )
