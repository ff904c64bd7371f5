import pytest

from kcojit.git.repository import Repository
from kcojit.report.scores import as_text, push_text
from kcojit.risk import scoring
from kcojit.risk.scoring import score_commits
from kcojit.risk.store import LoadedModel, load_newest

from support import Repo, source


@pytest.fixture
def scored(kcojit):
    return lambda repo, *revisions: kcojit(repo, "score", *revisions, "--format", "json").json["commits"]


def assert_same_metrics(commits, rows):
    assert commits
    for commit in commits:
        assert commit["metrics"] == {key: rows[commit["id"]][key] for key in commit["metrics"]}
        assert len(commit["metrics"]) == 14


def test_a_large_change_is_high_and_says_why(trained, scored):
    trained.commit("Tweak", {"app/small.py": source(1)})
    trained.commit("Rewrite", {"app/large.py": source(340)})

    large, small = scored(trained, "HEAD~2..")

    assert (large["subject"], large["level"], small["level"]) == ("Rewrite", "high", "low")
    assert small["probability"] < 0.2 < 0.4 < large["probability"] < 1
    assert small["percentile"] < 70 < large["percentile"] <= 100
    assert large["reasons"][0].startswith("adds 340 lines; the usual commit here adds ")


def test_a_change_without_source_code_is_low(trained, scored):
    trained.commit("Write", {"docs/a.md": source(900), "tests/test_a.py": source(900), "a.json": source(900)})

    (commit,) = scored(trained)

    assert (commit["level"], commit["reasons"]) == ("low", ["changes no source code"])


def test_mined_and_scored_metrics_agree_before_and_after_the_models_tip(trained, scored, mined):
    content = (trained.path / "app/module0.py").read_text()
    trained.commit("Rename", {"app/module0.py": None, "lib/moved.py": content}, author="dev2")
    trained.commit("Fix it", {"lib/moved.py": content + "more = 1\n", "new.py": source(3)}, author="dev9")
    rows = mined(trained)

    assert_same_metrics(scored(trained, "HEAD~40..HEAD"), rows)
    assert_same_metrics(scored(trained, "HEAD"), rows)
    assert_same_metrics(scored(trained, "HEAD~300"), rows)


def test_files_declared_text_or_binary_count_alike_when_mined_scored_and_outside_the_window(
    repo, scored, mined, kcojit
):
    repo.commit(
        "Start", {".gitattributes": "wide.py diff\nlib/* -diff\n", "wide.py": "x\0\n", "lib/a.py": "1\n"}
    )
    tip = repo.commit("Extend", {"wide.py": "x\0\ny\n", "lib/b.py": "1\n"})
    last = repo.commit("Add", {"lib/c.py": "1\n"})
    whole = mined(repo)
    kcojit(repo, "train")

    (metrics,) = [score["metrics"] for score in kcojit(repo, "score", tip, "--format=json").json["commits"]]
    assert (
        (metrics["nf"], metrics["la"], metrics["lt"])
        == (whole[tip]["nf"], whole[tip]["la"], whole[tip]["lt"])
        == (1, 1, 1)
    )
    repo.write({".kcojit.yml": "history_window: 1\n"})
    assert mined(repo) == {last: whole[last]}


def test_a_file_that_has_turned_binary_counts_alike_when_mined_and_scored(trained, scored, mined):
    trained.commit("Reserve a name", {"data.bin": ""})
    trained.commit("Fill it", {"data.bin": "\0"})
    trained.git("mv", "data.bin", "moved.bin")
    trained.commit("Move it")
    trained.git("mv", "moved.bin", "data.bin")
    tip = trained.commit("Move it back", {"app/new.py": source(3)})

    rows = mined(trained)

    assert rows[tip]["nf"] == 1
    assert_same_metrics(scored(trained, tip), rows)


def test_a_branch_older_than_the_model_counts_nothing_later(trained, scored, mined):
    trained.git("switch", "--create", "old", "HEAD~400")
    for lines in (2, 3):
        trained.commit("Replace", {"app/module1.py": source(lines)}, author="dev3")

    commits = scored(trained, "main..old")

    assert_same_metrics(commits, mined(trained, "old"))
    assert commits[0]["metrics"]["exp"] < 100


def test_the_models_tip_need_not_be_in_the_clone(trained, tmp_path, scored, mined, kcojit):
    trained.git("branch", "old", "HEAD~50")
    behind = trained.clone(tmp_path / "behind", "--single-branch", "--branch=old")
    (trained.path / ".git/kcojit").rename(behind.path / ".git/kcojit")
    behind.commit("Replace", {"app/module1.py": source(2)})

    assert kcojit(behind, "score", "--format", "json").json["model"]["source"] == "local"
    assert_same_metrics(scored(behind), mined(behind, "HEAD"))


def test_without_a_model_the_built_in_one_serves_and_says_so(repo, scored, mined, kcojit):
    repo.commit("Start", {"a.py": source(2)})
    repo.commit("Grow", {f"part{number}.py": source(200, f"p{number}") for number in range(6)})

    assert [commit["level"] for commit in scored(repo, "HEAD", "HEAD~")] == ["high", "low"]
    assert_same_metrics(scored(repo), mined(repo))
    assert "Built-in model" in kcojit(repo, "score").out


def test_without_a_model_old_commits_are_not_diffed_and_still_count(repo, mined, monkeypatch):
    monkeypatch.setattr(scoring, "MAX_DIFFED_COMMITS", 2)
    ids = [repo.commit(f"Fix {size}", {"a.py": source(size), "b.bin": "\0" * size}) for size in range(1, 6)]
    repository = Repository.discover(repo.path)

    scores = score_commits(repository, [ids[4], ids[1]], load_newest(repository)).commits

    assert_same_metrics([{"id": each.id, "metrics": each.metrics.classic()} for each in scores], mined(repo))
    assert [each.metrics.nuc for each in scores] == [4, 1]


def test_the_default_is_what_no_remote_has_else_the_last_commit(repo, tmp_path, scored):
    repo.commit("First")
    pushed = repo.commit("Second")
    clone = repo.clone(tmp_path / "clone")
    assert [commit["id"] for commit in scored(repo)] == [commit["id"] for commit in scored(clone)] == [pushed]

    new = [clone.commit("Third"), clone.commit("Fourth")]

    assert [commit["id"] for commit in scored(clone)] == new[::-1]


def test_a_merge_is_listed_but_not_scored_twice(repo, scored):
    repo.commit("Start", {"a.py": source(1)})
    repo.git("switch", "--create", "side")
    repo.commit("Grow", {"b.py": source(500)})
    repo.git("switch", "main")
    repo.merge("side")

    merge, work = scored(repo, "HEAD~..HEAD")

    assert (merge["level"], merge["metrics"]["la"], work["metrics"]["la"]) == ("low", 0, 500)
    assert "merge" in merge["reasons"][0]


def test_a_shallow_clones_boundary_is_never_scored_as_the_whole_tree(trained, tmp_path, kcojit):
    shallow = trained.clone(tmp_path / "shallow", "--depth=1")
    assert "fetch-depth: 0" in kcojit(shallow, "score").refusal

    shallow.commit("Extend", {"new.py": source(2)})
    outcome = kcojit(shallow, "score", "--format", "json")
    assert outcome.json["commits"][0]["metrics"]["la"] == 2
    assert "shallow" in outcome.err


def test_a_model_makes_a_shallow_clone_exact(trained, tmp_path, kcojit, mined):
    trained.commit("Replace", {"app/module1.py": source(2)})
    shallow = trained.clone(tmp_path / "shallow", "--depth=2")
    (trained.path / ".git/kcojit").rename(shallow.path / ".git/kcojit")

    outcome = kcojit(shallow, "score", "--format", "json")

    assert outcome.err == ""
    assert_same_metrics(outcome.json["commits"], mined(trained))


def test_a_root_commit_in_a_sha256_repository(tmp_path, scored):
    repo = Repo.init(tmp_path / "repo", "--object-format=sha256")
    root = repo.commit("Start", {"a.py": source(7)})

    assert [(commit["id"], commit["metrics"]["la"]) for commit in scored(repo)] == [(root, 7)]


def test_a_model_too_far_behind_gives_way_to_the_built_in_one(trained):
    ids = [trained.commit("Extend", {"new.py": source(lines)}) for lines in (1, 2, 3)]
    repository = Repository.discover(trained.path)

    scores = score_commits(repository, ids[-1:], load_newest(repository), history_limit=2)

    assert scores.stored.model is None
    assert "kcojit train" in scores.notes[0]


def test_text_and_markdown_keep_a_subject_as_text(trained, kcojit):
    id = trained.commit("Add `x` | @team \x1b[31m", {"app/large.py": source(340)})

    text, markdown = (kcojit(trained, "score", "--format", name).out for name in ("text", "markdown"))

    assert text.startswith(f"{id[:7]}  high")
    assert "\x1b" not in text + markdown
    assert r"``Add `x` \| @team \x1b[31m``" in markdown
    assert all("adds 340 lines" in view and "lines added alone" in view for view in (text, markdown))


def test_a_teams_own_fix_pattern_labels_commits_and_travels_with_the_model(repo, scored, mined, kcojit):
    cause = repo.commit("Start", {"a.py": "x = 1\n", ".kcojit.yml": "fix_patterns: ['^DEF-\\d+']\n"})
    repo.commit("DEF-12 rounding", {"a.py": "x = 2\n"})
    assert mined(repo)[cause]["buggy"] == 1
    kcojit(repo, "train")

    repo.commit("DEF-13 sign", {"a.py": "x = 3\n", ".kcojit.yml": None})

    assert scored(repo)[0]["metrics"]["fix"] == 1


def test_a_long_subject_is_cut_to_fit_the_terminal(repo):
    id = repo.commit("Extend " * 20, {"a.py": source(1)})
    repository = Repository.discover(repo.path)
    scores = score_commits(repository, [id], load_newest(repository))

    assert len(as_text(scores, colour=False, width=60).splitlines()[0]) == 60
    assert len(push_text(scores, 1, {}, colour=False, width=60).splitlines()[1]) == 60


def test_a_quick_score_without_a_model_counts_the_fixes_before_its_sample(repo, monkeypatch):
    monkeypatch.setattr(scoring, "SAMPLED_COMMITS", 1)
    repo.commit("Start", {"a.py": source(20), "b.py": source(9, "b")})
    repo.git("switch", "--create", "side")
    repo.commit("Fix a crash", {"a.py": source(21)})
    repo.git("switch", "main")
    repo.commit("Fix another file", {"b.py": source(8, "b")})
    repo.merge("side")
    repo.commit("Extend", {"a.py": source(22)})
    repo.commit("Fix a leak", {"a.py": source(23)})
    repo.commit("Move", {"a.py": None, "c.py": source(23)})
    tip = repo.commit("Grow", {"c.py": source(60)})
    repository = Repository.discover(repo.path)

    (exact,) = score_commits(repository, [tip], load_newest(repository)).commits
    (quick,) = score_commits(repository, [tip], load_newest(repository), history_limit=100).commits

    assert quick.metrics.nuc < exact.metrics.nuc
    assert quick.metrics.recent_fixes == 2
    assert (quick.probability, quick.reasons) == (exact.probability, exact.reasons)


def test_a_quick_score_without_a_model_compares_with_this_projects_commits(trained):
    tip = trained.commit("Rewrite", {"app/large.py": source(340)})
    repository = Repository.discover(trained.path)

    (score,) = score_commits(repository, [tip], LoadedModel(None, "none"), history_limit=200).commits

    assert score.level == "high"
    assert score.reasons[0].startswith("adds 340 lines; the usual commit here adds ")
