"""The fixtures that tests/github and tests/action share. Their conftest files import them."""

import time
from types import SimpleNamespace
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from kcojit.action import clone
from kcojit.github import client, comments
from kcojit.github.api import RepoApi, WorkflowRun
from kcojit.github.client import Client
from kcojit.github.comments import Commenter
from kcojit.github.workflow_run import handle_workflow_run

from fake_github import FakeGitHub, shop
from fake_github.runner import Runner
from support import source


@pytest.fixture(autouse=True)
def sleeps(monkeypatch):
    """The seconds that the client asked to sleep, in place of the sleep."""
    asked = []
    monkeypatch.setattr(client, "time", SimpleNamespace(sleep=asked.append, time=time.time))
    for module in (comments, clone):
        monkeypatch.setattr(module, "time", SimpleNamespace(sleep=lambda _: None))
    return asked


@pytest.fixture
def github(tmp_path):
    with FakeGitHub(tmp_path / "github") as fake:
        yield fake


@pytest.fixture
def project(github, repo):
    repo.commit("Add a cart", shop.FILES)
    return github.host(repo)


@pytest.fixture
def pull(project, repo):
    """A pull request that breaks the cart. `repo` is left on its branch."""
    repo.git("switch", "--quiet", "--create", "feature")
    return project.propose(repo.commit("Rework discounts", {"cart.py": shop.BROKEN_CART}))


@pytest.fixture
def connect(github):
    def commenter(token="actions-token", **options):
        api = Client(github.api_url, lambda: token, **{"retry_budget": 1000} | options)
        return Commenter(RepoApi(api, "team/shop"), github.accounts[token].login)

    return commenter


@pytest.fixture
def answer(connect):
    """The log of answering a run, as one text."""
    return lambda run, *token: "\n".join(handle_workflow_run(connect(*token), WorkflowRun.from_json(run)).log)


@pytest.fixture
def red_run(project):
    def finish(pull, content=None, **fields):
        run = project.finish_run(pull, **fields)
        project.upload(run, "kcojit-trace-tests", content or shop.trace_artifact())
        return run

    return finish


@pytest.fixture
def runner(tmp_path, capfd):
    return Runner(tmp_path / "runner", capfd)


@pytest.fixture
def score(runner, project):
    return lambda pull, **options: runner.step(project, "pull_request", {"pull_request": pull}, **options)


@pytest.fixture
def risky_pull(project, repo):
    """A large change that the built-in model finds risky. Its keywords are those of `propose`."""

    def propose(**fields):
        repo.git("switch", "--quiet", "--detach", "main")
        repo.commit("Add tax", {"tax.py": source(900), "cart.py": shop.BROKEN_CART})
        return project.propose(repo.commit("Add stock", {"stock.py": source(700, "item")}), **fields)

    return propose


@pytest.fixture
def rendered():
    """Markdown as a tree of GitHub's HTML."""
    renderer = MarkdownIt("commonmark").enable(["table", "strikethrough"])

    def render(markdown):
        html = renderer.render(markdown).replace("<br>", "<br/>").replace("&minus;", "-")
        return ElementTree.fromstring(f"<body>{html}</body>")

    return render
