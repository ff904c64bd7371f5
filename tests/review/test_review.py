import pytest

from kcojit.errors import KcojitError
from kcojit.settings import parse_settings

from support import source


@pytest.fixture(autouse=True)
def _start(repo):
    repo.commit("Start", {"net/tls.py": "verify = True\n" + source(5), "app.py": source(5, "app")})


def test_a_small_change_gets_no_comment(review):
    result = review({"app.py": source(6, "app")})

    assert (result["change"]["level"], result["findings"], result["would_comment"]) == ("low", [], False)
    assert [file["path"] for file in result["files"]] == ["app.py"]
    assert len(result["commits"]) == 1


@pytest.mark.parametrize(
    "watch",
    [
        "watch:\n  net/: Needs a security review\n",
        "watch:\n  - path: '**/tls.py'\n    reason: Needs a security review\n",
        "watch:\n  - paths: [keys/, ./net/*.py]\n    reason: Needs a security review\n",
        "watch:\n  - tls.py: Needs a security review\n",
    ],
)
def test_a_watched_path_is_reported_even_if_the_branch_stops_watching_it(repo, review, kcojit, watch):
    repo.commit("Watch", {".kcojit.yml": watch})

    result = review({"net/tls.py": "verify = False\n" + source(5), "app.py": "", ".kcojit.yml": None})

    (found,) = result["findings"]
    assert (found["kind"], found["path"], found["lines"], found["commit"]) == (
        "watched",
        "net/tls.py",
        [1, 1],
        None,
    )
    assert (result["would_comment"], result["files"][0]["path"]) == (True, "net/tls.py")
    for format in ("text", "markdown"):
        assert "Needs a security review" in kcojit(repo, "review", "--format", format).out


def test_a_watched_file_cannot_be_moved_away_or_replaced_by_a_link(repo, review):
    repo.commit("Watch", {".kcojit.yml": "watch: [net/]\n"})
    (repo.path / "net/link").symlink_to("../app.py")

    result = review({"net/tls.py": None, "plain.py": "verify = True\n" + source(5)})

    assert [found["path"] for found in result["findings"]] == ["plain.py", "net/link"]


@pytest.mark.parametrize("value", ["net/", "[7]", "{net/: [a]}", "[{path: a, why: b}]", "[{<<: {path: a}}]"])
def test_an_invalid_watch_is_named(value):
    with pytest.raises(KcojitError, match="line 1: 'watch' has an invalid value"):
        parse_settings(f"watch: {value}".encode())


def test_dependencies_and_configuration_are_not_scored(repo, review, kcojit):
    result = review({"requirements.txt": "flask==3\n", "deploy/app.yml": "debug: true\n"})

    assert (result["scored"], result["would_comment"]) == (False, False)
    for format in ("text", "markdown"):
        text = kcojit(repo, "review", "--format", format).out.replace("`", "")
        assert "Not scored" in text
        assert "Dependencies: requirements.txt" in text
        assert "Configuration: deploy/app.yml" in text
        assert "0%" not in text


def test_samples_and_benchmarks_do_not_count_and_scripts_come_last(review):
    result = review({"sample_shop/views.py": source(900), "packages/bench/run.py": source(900, "run")})
    assert (result["scored"], result["touches"][0]["area"]) == (False, "samples or benchmarks")

    result = review({"scripts/release.py": source(300, "step"), "app.py": source(7, "app")})
    assert [file["path"] for file in result["files"]] == ["app.py", "scripts/release.py"]


def test_only_the_change_that_sets_kcojit_up_gets_a_comment_for_that(repo, review):
    workflow = ".github/workflows/risk.yml"
    assert review({workflow: "- uses: kcojit/kcojit@v1\n"})["would_comment"]

    repo.git("branch", "--force", "main")
    assert not review({workflow: "- uses: kcojit/kcojit@v2\n"})["would_comment"]


def test_links_go_to_the_remote_without_its_password(repo, review, kcojit):
    head = review({"app.py": source(6, "app")})["change"]["id"]
    for url in ("https://me:secret@git.example.invalid/team/shop.git", "git@git.example.invalid:team/shop"):
        repo.git("config", "remote.origin.url", url)

        comment = kcojit(repo, "review", "--format", "markdown").out

        assert f"(https://git.example.invalid/team/shop/commit/{head})" in comment


def test_an_unknown_base_is_named(repo, kcojit):
    assert "unknown revision 'nowhere'" in kcojit(repo, "review", "--base", "nowhere").refusal
