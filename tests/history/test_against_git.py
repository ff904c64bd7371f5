"""Random histories with merges and renames, checked against git's own answers."""

import itertools
import random

import pytest

from kcojit.git.commits import read_history
from kcojit.git.repository import Repository
from kcojit.history.graph import CommitGraph
from kcojit.history.mining import find_origins, mine
from kcojit.settings import Settings

from support import Repo


def random_history(path, seed):
    repo, chance, numbers = Repo.init(path), random.Random(seed), itertools.count()

    def fresh(count):
        return [f"line_{next(numbers)} = 0\n" for _ in range(count)]

    repo.commit("Start", {f"{name}.py": "".join(fresh(12)) for name in "ab"})
    branches = ["main", "one", "two"]
    for branch in branches[1:]:
        repo.git("branch", branch)
    for _ in range(25):
        here, other = chance.sample(branches, 2)
        repo.git("switch", here)
        file, action = chance.choice(sorted(path.glob("*.py"))), chance.random()
        lines = file.read_text().splitlines(keepends=True)
        if action < 0.25:
            repo.merge("--strategy-option=ours", other)
        elif action < 0.35 and here == "one":
            repo.commit("Rename", {file.name: None, f"file{next(numbers)}.py": "".join(lines)})
        else:
            start = chance.randrange(len(lines))
            lines[start : start + chance.randint(0, 1)] = fresh(chance.randint(1, 2))
            repo.commit("Edit", {file.name: "".join(lines)})
    repo.git("switch", "main")
    for branch in branches[1:]:
        repo.merge("--strategy-option=ours", branch)
    return repo


@pytest.mark.parametrize("seed", range(4))
def test_origins_agree_with_blame_and_ancestors_with_rev_list(tmp_path, seed):
    repo = random_history(tmp_path / "repo", seed)
    repository, tip = Repository.discover(repo.path), repo.git("rev-parse", "HEAD")

    expected = {}
    for file in sorted(repo.path.glob("*.py")):
        blamed = [
            line.split()[0] for line in repo.git("blame", "-l", "--root", tip, "--", file.name).split("\n")
        ]
        lines = file.read_text().splitlines(keepends=True)
        for index, origin in enumerate(blamed):
            repo.git("reset", "--hard", tip)
            expected[repo.commit("Remove", {file.name: "".join(lines[:index] + lines[index + 1 :])})] = [
                origin
            ]
        repo.git("reset", "--hard", tip)
    assert find_origins(repository, expected, hints=False) == expected

    graph, commits = CommitGraph(), read_history(repository, [tip])
    for commit in commits:
        graph.add(commit)
    for position in random.Random(seed).sample(range(len(commits)), len(commits)):
        ancestors = {commit.id for at, commit in enumerate(commits) if graph.ancestors(position).has(at)}
        assert ancestors == set(repo.git("rev-list", f"{commits[position].id}^@", "--").split())


@pytest.mark.parametrize("seed", range(3))
def test_a_window_changes_no_metric_and_invents_no_label(tmp_path, seed):
    repo = random_history(tmp_path / "repo", seed)
    repository, tip = Repository.discover(repo.path), repo.git("rev-parse", "HEAD")

    def rows(window):
        history = mine(
            repository, tip, Settings(history_window=window), reported_at=lambda commit: commit.time
        )
        return {row.id: row for row in history.rows}

    whole, windowed = rows(1000), rows(23)

    assert 5 < len(windowed) < len(whole)
    assert all(row.metrics == whole[id].metrics for id, row in windowed.items())
    assert all(whole[id].fixed_at for id, row in windowed.items() if row.fixed_at)
    assert any(row.fixed_at for row in windowed.values())
