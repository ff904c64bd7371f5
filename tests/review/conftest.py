import pytest


@pytest.fixture
def review(repo, kcojit):
    """Commit files on a branch of `repo`, and return the JSON of its review."""

    def run(files, *options, message="Simplify"):
        if repo.git("branch", "--show-current") == "main":
            repo.git("switch", "--quiet", "--create", "feature")
        repo.commit(message, files)
        return kcojit(repo, "review", "--format", "json", *options).json

    return run
