import pytest

from support import Repo, source


@pytest.fixture
def library(tmp_path):
    library = Repo.init(tmp_path / "library")
    for lines in (10, 11, 12):
        files = {"tax.py": source(lines, "tax"), "setup.py": source(lines, "library")}
        library.commit("Extend", files, author="dev2")
    return library


def add_subtree(repo, library):
    repo.git("fetch", str(library.path), "main")
    repo.git("merge", "--strategy=ours", "--no-commit", "--allow-unrelated-histories", "FETCH_HEAD")
    repo.git("read-tree", "--prefix=libs/tax/", "-u", "FETCH_HEAD")
    repo.commit("Add the library")


@pytest.fixture
def past(mined, kcojit):
    """The earlier commits of each commit's files, which mining and scoring must agree on."""

    def run(repo, *commits):
        rows = mined(repo)
        scores = [kcojit(repo, "score", id, "--format=json").json["commits"][0] for id in commits]
        for score in scores:
            assert score["metrics"].items() <= rows[score["id"]].items()
        return [rows[id]["nuc"] for id in commits]

    return run


@pytest.mark.parametrize("trained_at", ["never", "before", "after"])
def test_a_subtree_keeps_its_past_apart_from_files_of_the_same_name(repo, library, past, kcojit, trained_at):
    repo.commit("Start", {"setup.py": source(2)})
    if trained_at == "before":
        assert kcojit(repo, "train").code == 0
    add_subtree(repo, library)
    if trained_at == "after":
        assert kcojit(repo, "train").code == 0
    paths = ["libs/tax/tax.py", "libs/tax/setup.py", "setup.py"]
    commits = [repo.commit("Replace", {path: source(1)}) for path in paths]

    assert past(repo, *commits) == [3, 3, 1]


def test_files_that_both_projects_have_or_had_keep_their_own_pasts(repo, library, past):
    library.commit("Add", {"same.py": source(2, "same"), "gone.py": source(2, "gone")})
    library.commit("Extend", {"same.py": source(3, "same"), "gone.py": None})
    repo.commit("Start", {"same.py": source(3, "same"), "gone.py": source(5)})
    add_subtree(repo, library)
    paths = ["libs/tax/same.py", "same.py", "gone.py"]
    commits = [repo.commit("Replace", {path: source(1)}) for path in paths]

    assert past(repo, *commits) == [2, 1, 1]


def test_later_subtree_merges_add_to_the_past(repo, library, past):
    repo.commit("Start", {"app.py": source(2)})
    add_subtree(repo, library)
    library.commit("Extend", {"tax.py": source(13, "tax"), "app.py": source(5, "new")})
    library.commit("Extend", {"app.py": source(6, "new")})
    repo.git("fetch", str(library.path), "main")
    repo.merge("-Xsubtree=libs/tax", "FETCH_HEAD")
    paths = ["libs/tax/tax.py", "libs/tax/app.py", "app.py"]
    commits = [repo.commit("Replace", {path: source(1)}) for path in paths]

    assert past(repo, *commits) == [4, 2, 1]


def test_a_file_that_a_merge_renames_keeps_its_past(repo, past):
    repo.commit("Start", {"old.py": source(20)})
    repo.git("switch", "--create", "side")
    repo.commit("Extend", {"old.py": source(21)})
    repo.git("switch", "main")
    repo.merge("side", resolution={"old.py": None, "new.py": source(22), "fresh.py": source(3, "fresh")})
    commits = [repo.commit("Replace", {path: source(1)}) for path in ("new.py", "fresh.py")]

    assert past(repo, *commits) == [2, 0]


def test_a_blobless_clone_follows_a_subtree(repo, library, tmp_path, kcojit):
    repo.commit("Start", {"app.py": source(2)})
    add_subtree(repo, library)
    repo.commit("Extend", {"libs/tax/tax.py": source(13, "tax")})
    repo.git("config", "uploadpack.allowFilter", "true")
    clone = repo.clone(tmp_path / "clone", "--filter=blob:none")
    clone.commit("Extend", {"libs/tax/tax.py": source(14, "tax")})

    assert kcojit(clone, "score", "--format=json").json["commits"][0]["metrics"]["nuc"] == 4
