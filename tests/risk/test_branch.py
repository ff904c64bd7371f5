import pytest

from kcojit.git.repository import Repository
from kcojit.history.mining import mine
from kcojit.risk.branch import score_branch
from kcojit.risk.store import load_newest

from support import source


def test_a_branch_scores_as_its_squash_merge_would(trained, kcojit):
    base = trained.git("rev-parse", "HEAD")
    trained.git("switch", "--create", "feature")
    first = trained.commit("Draft", {"app/large.py": source(300), "docs/a.md": "Words.\n"})
    head = trained.commit("Trim", {"app/large.py": source(200), "lib/small.py": source(1, "small")})
    repository = Repository.discover(trained.path)

    branch_score = score_branch(repository, base, head, "Add it", load_newest(repository))

    trained.git("reset", "--soft", base)
    trained.commit("Add it", days=0)
    (squashed,) = kcojit(trained, "score", "--format", "json").json["commits"]
    assert branch_score.score.metrics.classic() == squashed["metrics"]
    assert branch_score.score.probability == pytest.approx(squashed["probability"])
    assert [(file.path, file.added) for file in branch_score.files] == [
        ("app/large.py", 200),
        ("lib/small.py", 1),
    ]
    assert [score.id for score in branch_score.commits.commits] == [head, first]


def test_a_bug_report_makes_a_fix_and_rules_out_later_causes(repo):
    cause = repo.commit("Start", {"a.py": "x = 1\ny = 1\n"})
    reported = repo.clock + 60
    repo.commit("Change", {"a.py": "x = 1\ny = 2\n"})
    fix = repo.commit("Close the report", {"a.py": "x = 3\ny = 3\n"})

    history = mine(
        Repository.discover(repo.path), fix, reported_at=lambda commit: reported if commit.id == fix else None
    )

    assert [row.id for row in history.rows if row.fixed_at] == [cause]
