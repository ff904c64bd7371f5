from kcojit.git.commits import read_newest
from kcojit.git.repository import Repository


def newest(repo, limit):
    return [commit.id for commit in read_newest(Repository.discover(repo.path), ["HEAD"], limit)]


def test_the_newest_commits_end_at_the_limit(repo):
    ids = [repo.commit(f"Step {number}") for number in range(4)]

    assert newest(repo, 3) == ids[1:]


def test_parents_come_first_even_if_a_clock_was_wrong(repo):
    root = repo.commit("Start")
    repo.git("switch", "--create", "side")
    side = repo.commit("Made with an old date", days=-100)
    repo.git("switch", "main")
    own = repo.commit("Continue", days=200)
    merge = repo.merge("side")

    assert repo.git("rev-list", "HEAD").split() == [merge, own, root, side]
    assert newest(repo, 10) == [root, own, side, merge]
