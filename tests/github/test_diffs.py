"""What a diagnosis says that a pull request changes."""

import pytest

from kcojit.github import diffs

from fake_github import Fault, Reply, routes, shop
from fake_github.shop import trace_artifact
from support import source

CHANGES = "This pull request changes the function"
DOES_NOT_CHANGE = "This pull request does not change the function"
LONG_BROKEN_CART = shop.BROKEN_CART + source(2500)


def filler(count):
    """Files that GitHub lists before the cart."""
    return {f"assets/{number}.txt": "Hello\n" for number in range(count)}


def claims_nothing(body):
    claims = (CHANGES, DOES_NOT_CHANGE, "ran a changed function", "ran no changed", "Likeliest commit")
    return "`discounted`" in body and not any(claim in body for claim in claims)


@pytest.fixture
def branch(project, repo):
    repo.git("switch", "--quiet", "--create", "feature")
    return repo


@pytest.fixture
def merged(project, repo):
    """Make GitHub's test merge of the feature branch, after main has moved the cart down by one line."""

    def merge():
        repo.git("switch", "--quiet", "main")
        repo.commit("Describe the cart", {"cart.py": "# A cart.\n" + shop.CART})
        commit = repo.merge("feature")
        project.push("main~:refs/heads/main", f"{commit}:refs/pull/1/merge")
        return trace_artifact(shift=1, commit=commit)

    return merge


@pytest.mark.parametrize("is_merged", [False, True])
@pytest.mark.parametrize(
    "files",
    [{"cart.py": LONG_BROKEN_CART}, {"cart.py": shop.BROKEN_CART} | filler(300)],
    ids=["no patch", "listing cut short"],
)
def test_what_github_leaves_out_is_read_from_the_files(
    project, branch, merged, red_run, answer, files, is_merged
):
    guilty = branch.commit("Rework", files)
    pull = project.propose(branch.commit("Add a note", {"NOTES.md": "Hello\n"}))

    answer(red_run(pull, merged() if is_merged else None))

    (body,) = project.bodies(pull)
    assert CHANGES in body
    assert f"Likeliest commit: [`{guilty[:7]}`]" in body


def test_a_file_past_the_end_of_the_pull_requests_listing_is_read(
    project, branch, red_run, answer, monkeypatch
):
    for module in (diffs, routes):  # The real limit would take seconds.
        monkeypatch.setattr(module, "_MAX_PULL_FILES", 5)
    pull = project.propose(branch.commit("Rework", {"cart.py": shop.BROKEN_CART} | filler(5)))

    answer(red_run(pull))

    assert CHANGES in project.bodies(pull)[0]


def test_a_large_change_elsewhere_in_a_renamed_file_leaves_the_function_unchanged(
    project, repo, red_run, answer
):
    cart = shop.BROKEN_CART + source(4000)
    repo.commit("Grow", {"cart.py": cart})
    project.push("main")
    pull = project.propose(repo.commit("Move", {"cart.py": None, "basket.py": cart + source(2100, "x")}))

    answer(red_run(pull, trace_artifact(path="basket.py")))

    assert DOES_NOT_CHANGE in project.bodies(pull)[0]


@pytest.mark.parametrize("obstacle", ["MAX_FILE_BYTES", "MAX_DOWNLOADED_FILES", "refused"])
def test_nothing_is_claimed_about_a_file_that_cannot_be_read(
    github, project, branch, red_run, answer, monkeypatch, obstacle
):
    branch.commit("Rework", {"cart.py": LONG_BROKEN_CART})
    pull = project.propose(branch.commit("Add a note", {"NOTES.md": "Hello\n"}))
    if obstacle == "refused":
        github.faults.append(Fault("/contents/cart", Reply.error(403, "Too large"), times=99))
    else:
        monkeypatch.setattr(diffs, obstacle, 0)

    answer(red_run(pull))

    assert claims_nothing(project.bodies(pull)[0])


def test_no_commit_is_named_if_one_of_them_cannot_be_read(project, branch, red_run, answer, monkeypatch):
    branch.commit("Try it", {"cart.py": shop.BROKEN_CART})
    branch.commit("Undo it", {"cart.py": shop.CART + source(2500)})
    pull = project.propose(branch.commit("Redo it", {"cart.py": shop.BROKEN_CART}))
    monkeypatch.setattr(diffs, "MAX_DOWNLOADED_FILES", 0)

    answer(red_run(pull))

    (body,) = project.bodies(pull)
    assert (CHANGES in body, "Likeliest commit" in body) == (True, False)


@pytest.mark.parametrize("is_base", [False, True])
def test_nothing_is_claimed_if_an_unknown_commit_or_the_base_was_tested(
    project, pull, red_run, answer, is_base
):
    answer(red_run(pull, trace_artifact(commit=pull["base"]["sha"] if is_base else "f" * 40)))

    assert claims_nothing(project.bodies(pull)[0])


def test_commits_dropped_from_the_base_are_not_the_pull_requests(project, repo, red_run, answer):
    start = repo.git("rev-parse", "main")
    pull = project.propose(repo.commit("Add a note", {"NOTES.md": "Hello\n"}))
    repo.git("switch", "--quiet", "--detach", start)
    repo.commit("Break main, until a force push", {"cart.py": shop.BROKEN_CART})
    merge = repo.merge(pull["head"]["sha"])
    project.push(f"{merge}:refs/pull/1/merge")

    answer(red_run(pull, trace_artifact(commit=merge)))

    assert DOES_NOT_CHANGE in project.bodies(pull)[0]


@pytest.mark.parametrize("method", ["merge", "squash", "rebase"])
@pytest.mark.parametrize("is_guilty", [False, True])
def test_the_entries_ahead_in_a_merge_queue_are_not_the_pull_requests(
    project, repo, red_run, answer, method, is_guilty
):
    def propose(name, files):
        repo.git("switch", "--quiet", "--create", name, "main")
        repo.commit("Change", files)
        return project.propose(repo.commit("Add a note", {f"{name}.md": "Hello\n"}), branch=name)

    harmless, harmful = {"NOTES.md": "Hello\n"}, {"cart.py": shop.BROKEN_CART}
    ahead = project.enqueue(propose("ahead", harmless if is_guilty else harmful), method)
    pull = propose("ours", harmful if is_guilty else harmless)
    group = project.enqueue(pull, method, behind=ahead["head_sha"])
    branch = group["head_ref"].removeprefix("refs/heads/")

    answer(red_run(pull, event="merge_group", head_branch=branch, head_sha=group["head_sha"]))

    assert (CHANGES if is_guilty else DOES_NOT_CHANGE) in project.bodies(pull)[0]
