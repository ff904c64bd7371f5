"""`kcojit troubleshoot` with real pytest runs."""

import pytest

from kcojit.diagnosis.planner import with_unrun

from plain_traces import trace_of

STAGES = "first", "second", "third"
TESTS = """
    import os
    import pytest
    import first, second, third

    @pytest.fixture(autouse=True)
    def log(request):
        with open(os.path.dirname(__file__) + "/../ran.log", "a") as file:
            print(request.node.name, file=file)

    def test_all(): assert third.step(second.step(first.step(0))) == 3

    @pytest.mark.parametrize("stage", [first, third], ids=["secret one", "secret two"])
    def test_stage(stage): assert stage.step(0) == 1

    def test_unrelated(): pass
"""


@pytest.fixture
def shop(suite):
    """Three steps, of which the second will be broken."""
    suite.write({f"src/{stage}.py": "def step(number):\n    return number + 1\n" for stage in STAGES})
    suite.write({"tests/test_calc.py": TESTS})
    return suite


def troubleshoot(suite, *options, ours=()):
    suite.write({"src/second.py": "def step(number):\n    return number + 20\n", "ran.log": ""})
    suite.repo.commit("Break the second step")
    done = suite.kcojit(suite.folder, "troubleshoot", *ours, "--", *suite.command(*options))
    return done, (suite.repo.path / "ran.log").read_text().splitlines()


def test_it_runs_only_useful_tests_and_keeps_the_earlier_trace(shop):
    shop.record()
    earlier = shop.text
    shop.write({"src/first.py": "# Moved down.\n\ndef step(number):\n    return number + 1\n"})

    done, ran = troubleshoot(shop, "tests/test_calc.py", ours=["--format=json"])

    assert (ran[0], sorted(ran[1:])) == ("test_all", ["test_stage[secret one]", "test_stage[secret two]"])
    assert (done.json["stopped"], done.json["files"][0]["path"]) == ("no_telling_test", "src/second.py")
    assert [step["outcome"] for step in done.json["steps"]] == ["passed", "passed"]
    assert shop.text == earlier
    assert "secret" not in done.out


def test_it_stops_as_soon_as_it_is_sure_and_runs_no_workers_for_one_test(shop):
    shop.write({"tests/test_more.py": "import second\ndef test_second(): assert second.step(0) == 1"})
    shop.record("-k", "test_all or test_second or unrelated")
    shop.folder = shop.repo.path / "tests"

    done, ran = troubleshoot(shop, "-n", "1", "-k", "test_all or test_second")

    assert ran == ["test_all"]
    assert done.out.endswith(
        "Stopped after 1 planned test: the best diagnosis is above 70%, "
        "if the cause is in the traced source.\n"
        "  failed   tests/test_more.py::test_second\n"
    )


@pytest.mark.parametrize(
    ("ours", "options", "reason"),
    [
        (["--max-tests=0"], [], "--max-tests allows no more"),
        ([], ["-k", "not stage"], "gone or filtered out"),
    ],
)
def test_it_stays_within_its_limit_and_the_commands_filters(shop, ours, options, reason):
    shop.record()

    done, ran = troubleshoot(shop, *options, ours=[*ours, "--format=markdown"])

    assert ran == ["test_all"]
    assert reason in done.out


@pytest.mark.parametrize(
    "options",
    [
        ["tests"],
        ["tests/test_calc.py::test_all"],
        ["-o", "testpaths=tests"],
        ["--ignore=live"],
        ["--pyargs", "tests"],
    ],
)
def test_it_imports_no_test_outside_the_commands_paths(shop, options):
    live = "import second\nopen('touched', 'w').close()\ndef test_live(): assert second.step(0) == 1"
    shop.write({"live/test_live.py": live, "tests/__init__.py": ""})
    shop.record("-k", "test_all or test_live")
    (shop.folder / "touched").unlink()

    done, ran = troubleshoot(shop, *options, ours=["--format=json"])

    assert (ran, done.json["stopped"]) == (["test_all"], "cannot_run")
    assert not (shop.folder / "touched").exists()


def test_it_weighs_the_diff_as_diagnose_does(shop):
    shop.record()
    shop.repo.commit("Add the steps")
    shop.repo.git("switch", "--quiet", "--create", "feature")

    done, ran = troubleshoot(shop, ours=["--format=json", "--until=function"])

    assert (ran, done.json["stopped"], done.json["diff"]) == (
        ["test_all"],
        "confident",
        "the changes since main",
    )
    assert done.json["files"][0]["path"] == "src/second.py"
    assert "if the change is at fault" in done.json["conclusion"]


def test_without_an_earlier_trace_every_test_runs(shop):
    done, ran = troubleshoot(shop, ours=["--format=json"])

    assert (len(ran), done.json["steps"], done.json["files"][0]["path"]) == (4, [], "src/second.py")
    assert "there is no trace" in done.err


def test_bad_arguments_are_refused(kcojit, tmp_path):
    assert "no command" in kcojit(tmp_path, "troubleshoot").refusal
    assert "cannot read" in kcojit(tmp_path, "troubleshoot", "--trace=lost.json", "--", "pytest").refusal
    assert "nothing was recorded" in kcojit(tmp_path, "troubleshoot", "--", "true").err


def test_old_lines_follow_their_functions():
    earlier = trace_of(
        {
            "old": ("failed", {"a.py": [2, 6, 9], "b.py": [7]}),
            "skipped": ("skipped", {}),
            "red": ("passed", {}),
        },
        functions=[("a.py", "moved", 1, 3), ("a.py", "grown", 5, 6), ("a.py", "gone", 8, 9)],
    )
    current = trace_of(
        {"red": ("failed", {"a.py": [1]})}, functions=[("a.py", "moved", 11, 13), ("a.py", "grown", 20, 22)]
    )

    red, old = with_unrun(current, earlier).tests

    assert (red.outcome, old.outcome) == ("failed", "unrun")
    assert old.lines.by_path() == {"a.py": {12, 20, 21, 22}, "b.py": {7}}
