import sys

import pytest

from commit_tables import as_csv, commit_rows
from support import source


def aucs(part):
    return {(model["learner"], model["sampler"]): model["auc"] for model in part["models"]}


@pytest.fixture
def plain_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "imblearn", None)


def test_a_history_is_replayed_on_a_plain_install(trained, kcojit, plain_install):
    outcome = kcojit(trained, "evaluate", "--retrainings", 2)

    models = [line.split("  ")[0] for line in outcome.out.splitlines() if "  0." in line]
    assert (outcome.code, outcome.err) == (0, "")
    assert models == ["ensemble, kco", "ensemble, none", "built-in", "lines added"]
    assert "main: 500 commits to source code" in outcome.out
    assert "lines added alone" in outcome.out


def test_the_holdout_measures_the_very_model_that_train_does(trained, kcojit):
    quality = kcojit(trained, "score", "--format", "json").json["model"]["quality"]

    (result,) = kcojit(trained, "evaluate", "--protocol", "holdout", "--format", "json").json["sets"]

    assert aucs(result)["ensemble", "kco"] == pytest.approx(quality["auc"])
    assert aucs(result)["lines added", None] == pytest.approx(quality["baseline_auc"])


def test_the_output_of_mine_is_a_table(trained, kcojit):
    kcojit(trained, "mine", "--output", "commits.csv")
    options = ["--protocol", "holdout", "--sampler", "none", "--format", "json"]

    (result,) = kcojit(trained, "evaluate", "--data", "commits.csv", *options).json["sets"]

    assert (result["commits"], len(result["features"])) == (500, 14)
    assert "no fix dates" in result["notes"][-1]


def test_tables_are_grouped_by_their_share_of_defects(tmp_path, kcojit):
    for seed, (name, base) in enumerate({"a.csv": -2.5, "b.csv": -4.5, "c.csv": -5}.items()):
        (tmp_path / name).write_text(as_csv(commit_rows(seed=seed, base=base)))
    options = ["--protocol=cross-project", "--learner=network", "--sampler=smote", "--format=json"]

    found = kcojit(tmp_path, "evaluate", "--data", "a.csv", "b.csv", "c.csv", *options).json

    _, second, third = (aucs(result)["network", "smote"] for result in found["sets"])
    assert [group["sets"] for group in found["groups"]] == [
        ["a.csv"],
        ["b.csv", "c.csv"],
        ["a.csv", "b.csv", "c.csv"],
    ]
    assert aucs(found["groups"][1])["network", "smote"] == pytest.approx((second + third) / 2)
    assert min(second, third) > 0.75


def test_a_short_table_gets_the_built_in_model_and_its_text_stays_text(tmp_path, kcojit):
    (tmp_path / "@team.csv").write_text(as_csv([row | {"\x1b[2J*x*": 0} for row in commit_rows(120)]))

    shown = kcojit(tmp_path, "evaluate", "--data", "@team.csv", "--format", "markdown").out

    assert "`@team.csv`: 120 commits" in shown
    assert r"`ignored columns: \x1b[2J*x*`" in shown
    assert "used the built-in model for 8 of 8 trainings" in shown


def test_a_narrow_terminal_gets_every_figure_within_its_width(tmp_path, kcojit, monkeypatch):
    (tmp_path / "a.csv").write_text(as_csv(commit_rows(120)))
    command = ("evaluate", "--data", "a.csv", "--protocol", "holdout")
    wide = kcojit(tmp_path, *command).out
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)

    narrow = kcojit(tmp_path, *command).out

    assert max(map(len, narrow.splitlines())) <= 50 < max(map(len, wide.splitlines()))
    assert set(narrow.split()) == set(wide.split())


REFUSALS = {
    "pipx inject kcojit imbalanced-learn": ["--data", "a.csv", "--sampler", "all"],
    "two or more tables": ["--data", "a.csv", "./a.csv", "--protocol", "cross-project"],
    "has no dates": ["--data", "a.csv", "--protocol", "timewise"],
    "b.csv: No such file": ["--data", "b.csv"],
    "from 1 up": ["--retrainings", "0"],
    "1 commit to source code with 0 known defects": [],
}


@pytest.mark.parametrize(("cause", "arguments"), REFUSALS.items(), ids=REFUSALS)
def test_what_cannot_be_measured_is_refused_with_the_cause(repo, kcojit, plain_install, cause, arguments):
    repo.commit("Start", {"a.py": source(1), "a.csv": "la,bug\n" + "1,0\n2,1\n" * 10})

    assert cause in kcojit(repo, "evaluate", *arguments).refusal


def test_a_table_without_its_option_is_told_from_a_revision(repo, kcojit):
    assert "--data" in kcojit(repo, "evaluate", "commits.csv").refusal


def test_a_window_that_leaves_too_little_is_named(trained, kcojit):
    trained.write({".kcojit.yml": "history_window: 5\n"})

    assert "newest 5 commits count, as 'history_window' says" in kcojit(trained, "evaluate").err
