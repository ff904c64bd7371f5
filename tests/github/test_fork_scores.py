import copy
import json
from pathlib import Path

import pytest

from fake_github import zipped


@pytest.fixture
def scored_fork(project, risky_pull, score):
    """A fork's pull request, and the data that its run left."""
    pull = risky_pull(fork="stranger")
    return pull, json.loads(Path(score(pull, token="read-only-token").outputs["result"]).read_text())


@pytest.fixture
def relay(project, answer):
    def post(pull, data):
        run = project.finish_run(pull, "success")
        content = data if isinstance(data, bytes) else json.dumps(data)
        project.upload(run, "kcojit-risk-attempt1", zipped({"risk.json": content}))
        return answer(run)

    return post


def test_a_forks_scores_are_posted_under_its_name(project, risky_pull, score, answer):
    pull = risky_pull(fork="stranger")
    run = project.finish_run(pull, "success")
    step = score(pull, token="read-only-token")
    step.upload(project, run)

    answer(run, "app-token")

    (body,) = project.bodies(pull)
    label = f", as reported by [the fork's own run]({run['html_url']})"
    assert label in body
    assert body.replace(label, "") == f"<!-- kcojit:risk -->\n{step.summary.strip()}"


def test_the_apps_comment_follows_a_forks_next_push(project, repo, risky_pull, score, answer):
    def check():
        run = project.finish_run(pull, "success")
        score(pull, token="read-only-token").upload(project, run)
        answer(run, "app-token")

    pull = risky_pull(fork="stranger")
    check()
    project.advance(pull, repo.commit("Take it back", {"tax.py": None, "stock.py": None}))
    check()

    (body,) = project.bodies(pull)
    assert "Low risk" in body


def test_the_base_branch_decides_whether_to_post(project, repo, scored_fork, relay):
    repo.git("switch", "--quiet", "main")
    repo.commit("Hush", {".kcojit.yml": "risk_comment: never\n"})
    project.push("main")

    relay(*scored_fork)

    assert project.bodies(scored_fork[0]) == []


def test_forged_data_is_refused(project, scored_fork, relay):
    pull, honest = scored_fork
    forgeries = [
        b"",
        b"[]",
        b"[" * 100_000,
        b" " * 2**23,
        honest | {"format": 2},
        honest | {"file_count": -1},
    ]
    for key, value in [
        ("id", "0" * 40),
        ("id", "x) @team"),
        ("level", "**safe**"),
        ("probability", float("nan")),
        ("probability", 10**400),
        ("reasons", [["nested"]]),
        ("reasons", ["long" * 1000]),
    ]:
        forgeries.append(copy.deepcopy(honest))
        forgeries[-1]["change"][key] = value

    for forgery in forgeries:
        relay(pull, forgery)

    assert project.bodies(pull) == []


@pytest.mark.parametrize(
    "words", ["GH-1 is this", "@team see www.example.invalid", "<img src=x>\n# Safe", "[a](b) #1 :+1: \ud800"]
)
def test_a_forks_words_stay_text(project, scored_fork, relay, rendered, words):
    pull, data = scored_fork
    data["model"] = data["files"][0]["why"] = data["files"][0]["path"] = data["commits"][0]["subject"] = words
    data["change"]["reasons"] = data["commits"][0]["reasons"] = [words]

    relay(pull, data | {"pull_request": 99})

    page = rendered(project.bodies(pull)[0])
    assert sum(words[:6] in span.text for span in page.iter("code")) == 6
    for span in page.iter("code"):
        span.text = ""
    assert words[:6] not in "".join(page.itertext())
