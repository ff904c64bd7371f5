"""Where --output may point."""

import gzip
import os

import pytest

from support import source

HEADING = "commit,time,"


@pytest.fixture(autouse=True)
def _one_commit(repo):
    repo.commit("Start", {"a.py": source(1)})


def test_a_link_is_followed_and_permissions_are_kept(repo, kcojit):
    target, link = repo.path / "private.csv", repo.path / "link.csv"
    target.touch(mode=0o600)
    link.symlink_to(target.name)

    assert kcojit(repo, "mine", "--output", link.name).code == 0

    assert link.is_symlink()
    assert target.read_text().startswith(HEADING)
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_to_and_not_replaced(repo, kcojit):
    os.mkfifo(repo.path / "pipe")
    with os.fdopen(os.open(repo.path / "pipe", os.O_RDONLY | os.O_NONBLOCK)) as pipe:
        assert kcojit(repo, "mine", "--output", "pipe").code == 0

        assert pipe.read().startswith(HEADING)


@pytest.mark.parametrize("command", ["mine", "report"])
@pytest.mark.parametrize("name", [".", "", ".git", "new/"])
def test_a_folder_is_refused(repo, kcojit, command, name):
    assert "is a folder" in kcojit(repo, command, "--output", name).refusal


def test_a_report_on_an_old_revision_leaves_a_model_of_the_whole_history(repo, kcojit):
    tip = repo.commit("Extend", {"a.py": source(2)})

    outcome = kcojit(repo, "report", "HEAD~", "--output", "-")

    assert "</html>" in outcome.out
    assert kcojit(repo, "score", "--format=json").json["model"]["tip"] == tip


def test_a_name_that_ends_in_gz_is_compressed(repo, kcojit):
    kcojit(repo, "mine", "--output", "commits.csv.gz")

    assert gzip.decompress((repo.path / "commits.csv.gz").read_bytes()).decode().startswith(HEADING)
