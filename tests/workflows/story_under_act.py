"""What `kcojit init` writes, run by act against the fake GitHub. Only pytest with this path runs it."""

from action.story_under_act import act, actions  # noqa: F401

from fake_github import shop, zipped
from fake_github.fixtures import github  # noqa: F401
from fake_github.runner import is_triggered

# The tests can import the code only with this workflow's folder and environment.
CI = """\
name: Shop tests
on: [push, pull_request]
defaults:
  run:
    working-directory: backend
jobs:
  test:
    runs-on: ubuntu-latest
    steps:
    - uses: actions/checkout@v7
    - name: Test
      env:
        PYTHONPATH: ${{ github.workspace }}/backend
      run: >
        pytest
        --quiet
"""


def test_from_init_to_both_comments_and_the_fix(github, trained, act, kcojit):  # noqa: F811
    repo = trained
    files = {f"backend/{path}": text for path, text in shop.FILES.items()}
    files |= {".github/workflows/ci.yml": CI, ".kcojit.yml": "watch: [backend/cart.py]\n"}
    repo.commit("Add a cart", files)
    assert kcojit(repo, "init", "--action", "kcojit/kcojit@main").code == 0
    repo.commit("Set up kcojit")
    project = github.host(repo)
    folder = repo.path / ".github/workflows"
    diagnose = folder / "kcojit-diagnose.yml"

    def run_tests(pull):
        repo.git("switch", "--quiet", "--detach", "main")
        project.push(f"{repo.merge('feature')}:refs/pull/1/merge")
        repo.git("switch", "--quiet", "feature")
        event = {"action": "synchronize", "number": 1, "pull_request": pull}
        passed, _, uploads = act(project, folder / "ci.yml", "pull_request", event, ref="refs/pull/1/merge")
        run = project.finish_run(pull, "success" if passed else "failure", name="Shop tests")
        for artifact, content in uploads.items():
            project.upload(run, artifact, zipped(content))
        assert is_triggered(diagnose.read_text(), CI)
        assert act(project, diagnose, "workflow_run", {"action": "completed", "workflow_run": run})[0]
        return passed

    assert act(project, folder / "kcojit-train.yml", "schedule")[0]

    repo.git("switch", "--quiet", "--create", "feature")
    pull = project.propose(repo.commit("Rework discounts", {"backend/cart.py": shop.BROKEN_CART}))
    event = {"action": "opened", "pull_request": pull}
    assert act(project, folder / "kcojit-risk.yml", "pull_request", event)[0]
    assert pull["head"]["sha"] in project.bodies(pull)[0]

    assert not run_tests(pull)
    assert "Undoing the change to `discounted` makes 1 of 1 failing test pass." in project.bodies(pull)[1]

    project.advance(pull, repo.commit("Subtract the saving", {"backend/cart.py": shop.CART}))
    assert run_tests(pull)
    assert "Resolved" in project.bodies(pull)[1]
