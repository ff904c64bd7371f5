import subprocess

import pytest

from kcojit.git.repository import Repository
from kcojit.history.mining import mine
from kcojit.history.pull_requests import merged_pulls
from kcojit.risk.store import load_newest

from support import DAY, source


def test_merges_and_squashes_are_pull_requests_and_other_commits_are_not(repo):
    repo.commit("Start", {"a.py": "a = 1\n"})
    squashed = repo.commit("Add b (#1)\n\n* Fix b", {"b.py": "b = 1\n"})
    merges = {}
    for name, message in [("c", "Merge pull request #2 from x/c\n\nAdd c"), ("d", "Merge branch 'stable'")]:
        repo.git("switch", "--quiet", "--create", name)
        own = repo.commit(f"Draft {name}", {f"{name}.py": "x = 1\n"}, author="dev2")
        repo.git("switch", "--quiet", "main")
        repo.git("merge", "--quiet", "--no-ff", "-m", message, name)
        merges[name] = [repo.git("rev-parse", "HEAD"), own]
    history = mine(Repository.discover(repo.path))

    pulls = list(merged_pulls(history.commits, history.history_index.graph))

    assert [pull.commit_ids for pull in pulls] == [merges["c"], [squashed]]
    assert [pull.squashed.message for pull in pulls] == ["Add c", "Add b (#1)"]
    assert pulls[0].squashed.author == "dev2@example.invalid"


@pytest.fixture
def merged(repo):
    """A history of 60 pull requests, each of five commits of 20 lines. No later fix points at any."""
    stream = []

    def commit(branch, message, files, parents=""):
        repo.clock += DAY
        stream.append(f"commit refs/heads/{branch}\ncommitter a <a@example.invalid> {repo.clock} +0000\n")
        stream.append(f"data {len(message)}\n{message}\n{parents}")
        stream.extend(f"M 100644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in files.items())

    commit("main", "Start", {"README": "Words.\n"})
    for number in range(60):
        files = {f"m{number}/p{part}.py": source(15 + number % 10, f"v{part}") for part in range(5)}
        for part, (name, text) in enumerate(files.items()):
            commit(f"b{number}", "Extend", {name: text}, "" if part else "from refs/heads/main\n")
        commit("main", f"Merge pull request #{number} from x/b", files, f"merge refs/heads/b{number}\n")
    subprocess.run(
        ["git", "fast-import", "--quiet"], cwd=repo.path, input="".join(stream).encode(), check=True
    )
    repo.git("reset", "--quiet", "--hard")
    return repo


@pytest.mark.parametrize("is_trained", [False, True])
def test_a_usual_pull_request_is_low_though_it_is_larger_than_any_commit(merged, kcojit, is_trained):
    if is_trained:
        assert kcojit(merged, "train").code == 0
        assert load_newest(Repository.discover(merged.path)).model.pull_norms
    merged.git("switch", "--quiet", "--create", "feature")
    merged.commit("Extend", {f"new/p{part}.py": source(18, f"v{part}") for part in range(5)})

    result = kcojit(merged, "review", "--format", "json").json

    assert (result["compared_with"], result["change"]["level"]) == ("pull requests", "low")
    assert 20 < result["change"]["percentile"] < 50
    assert result["commits"][0]["level"] == "high"
