import contextlib
import html
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from kcojit.cli.main import main
from kcojit.evaluation.evaluate import LINES_ADDED, ModelScores, ModelSpec, SetResult
from kcojit.evaluation.measures import Measures, Predictions
from kcojit.report.html.page import answer_from

from support import Repo, source

HOSTILE = "<script>document.title='x'</script><img src=x> {{ 7 * 7 }} &amp;"


@pytest.fixture(scope="module")
def page(_trained_original, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    repo = Repo(shutil.copytree(_trained_original.path, folder / "trained"))
    repo.clock = _trained_original.clock
    repo.commit(HOSTILE, {"app/large.py": source(900)})
    with contextlib.chdir(repo.path):
        assert main(["report", "--output", str(folder / "report.html")]) == 0
    return folder / "report.html"


def test_the_page_answers_with_four_charts_and_needs_nothing_else(page):
    markup = page.read_text()

    assert "of defects were in the riskiest fifth" in markup
    assert markup.count("<svg") == 4
    assert "app/module" in markup
    assert re.search(r"local model of \d{4}-\d\d-\d\d", markup)  # A saved page outlives "moments ago".
    assert HOSTILE in html.unescape(markup)
    assert not re.search(r"<(script|img|link)|(href|src)=\"(?!#)|url\((?!#)", markup)
    assert "#00000" not in markup  # Every colour follows the theme.


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_a_subject_as_text(page, tmp_path):
    options = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
        "--disable-background-networking --disable-component-update --dump-dom"
    )
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    command = [
        "chromium",
        *options.split(),
        *as_root,
        f"--user-data-dir={tmp_path / 'profile'}",
        page.as_uri(),
    ]

    dom = subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout

    assert "<title>kcojit: trained</title>" in dom
    assert html.escape(HOSTILE, quote=False) in dom


def test_a_young_repository_gets_a_page_that_says_so(repo, kcojit):
    repo.commit("Start", {"README.md": "Words.\n"})

    assert kcojit(repo, "report", "--output", "report.html").code == 0

    assert "Too early to tell" in (repo.path / "report.html").read_text()


@pytest.mark.parametrize(
    ("commits", "skill", "skill_of_size", "headline"),
    [
        (2000, 1.5, 0.5, "Yes."),
        (2000, 1, 1, "As a ranking, yes"),
        (2000, 1, 2, "Less than the size"),
        (2000, 0.2, 0, "Not much."),
        (20, 0.7, 0.7, "Too early"),
    ],
)
def test_the_answer_claims_no_more_than_the_evidence(commits, skill, skill_of_size, headline):
    labels = np.arange(commits) % 4 == 0
    noise = np.random.default_rng(0).normal(size=commits)
    scores = {ModelSpec("ensemble"): noise + skill * labels, LINES_ADDED: noise + skill_of_size * labels}
    predictions = {
        name: [Predictions(None, labels, scores[LINES_ADDED], score, labels / 2, 1, score > 1)]
        for name, score in scores.items()
    }
    by_model = {name: ModelScores(Measures.of(each), None) for name, (each,) in predictions.items()}

    assert answer_from(SetResult(None, by_model, predictions, [])).headline.startswith(headline)
