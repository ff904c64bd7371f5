import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from kcojit.action.shell import shell_command
from kcojit.traces.reading import load_traces

from fake_github import shop
from support import Repo

PYTEST = f"{shlex.quote(sys.executable)} -m pytest -q -p no:cacheprovider -p no:hypothesispytest"


@pytest.fixture
def trace(runner, project, repo):
    """The step without its experiments, which test_explain.py covers."""

    def step(run, **options):
        return runner.step(project, "pull_request", workspace=repo, run=run, budget="0", **options)

    return step


def outcomes(step):
    tests = load_traces([Path(step.outputs["artifact-path"])], pytest.fail).tests
    return [test.outcome for test in tests]


def test_from_a_red_run_to_its_diagnosis_and_its_resolution(project, repo, pull, runner, trace):
    def diagnose(run):
        return runner.step(project, "workflow_run", {"workflow_run": run})

    red = trace(
        f"echo first\n{PYTEST}",
        matrix=json.dumps({"python": "3.12", "os": "a/b:c"}),
        variables={"GITHUB_RUN_ATTEMPT": 2},
    )
    assert (red.code, outcomes(red), repo.git("status", "--porcelain")) == (1, ["failed", "passed"], "")
    assert re.fullmatch(r"kcojit-trace-tests-3\.12-a-b-c-attempt2-\w+", red.outputs["artifact-name"])
    run = project.finish_run(pull)
    red.upload(project, run)

    step = diagnose(run)

    assert (step.code, step.annotations) == (0, [])
    assert "[`discounted` in `cart.py`, line 7]" in step.summary
    assert step.summary.strip() in project.bodies(pull)[0]

    project.advance(pull, repo.commit("Mend"))
    diagnose(project.finish_run(pull, "success"))
    assert "Resolved" in project.bodies(pull)[0]


def test_the_command_keeps_its_exit_code_and_environment_but_gets_no_token(trace):
    step = trace(
        "pwd; env; exit 7",
        working_directory="tests",
        record="always",
        variables={"OWN": "kept", "INPUT_TOKEN": "actions-token"},
    )

    assert step.code == 7
    assert step.log.splitlines()[0].endswith("/repo/tests")
    assert "OWN=kept" in step.log
    assert "actions-token" not in step.log
    assert "nothing was recorded" in step.annotations[0]


def test_a_failure_in_a_pipe_stops_the_script_as_in_any_step(trace):
    step = trace("false | cat\necho went on")

    assert (step.code, "went on" in step.log) == (1, False)


def test_always_uploads_a_passing_shard_too_and_from_no_hidden_path(trace, tmp_path):
    step = trace(PYTEST, record="always")

    files = [path.relative_to(tmp_path) for path in Path(step.uploads[0]["path"]).iterdir()]
    assert not any(part.startswith(".") for file in files for part in file.parts)
    assert (step.code, outcomes(step), step.annotations) == (0, ["passed", "passed"], [])


def test_a_green_suite_runs_once_unrecorded_and_uploads_nothing(trace):
    step = trace('echo "ran with [$PYTHONPATH]"', variables={"PYTHONPATH": ""})

    assert (step.code, step.log, step.uploads) == (0, "ran with []\n", [])


def test_a_red_run_uploads_its_trace_for_a_week_unless_told_not_to(pull, trace):
    step = trace(PYTEST)

    (upload,) = step.uploads
    assert (step.code, upload["name"], upload["retention-days"]) == (1, step.outputs["artifact-name"], "7")
    assert load_traces([Path(upload["path"])], pytest.fail).tests[0].outcome == "failed"
    assert trace("false", upload="false").uploads == []


def test_the_first_run_decides_the_exit_code(trace):
    step = trace(f'test -n "$PYTHONPATH" || exit 5\n{PYTEST}', variables={"PYTHONPATH": ""})

    assert (step.code, outcomes(step)) == (5, ["passed", "passed"])
    assert "passed when they ran again" in step.annotations[0]


def test_a_green_later_attempt_replaces_the_failures_of_each_step(trace, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    steps = [trace("true", variables={"RUNNER_TEMP": temporary, "GITHUB_RUN_ATTEMPT": 2}) for _ in range(2)]

    traces = [json.loads(Path(step.uploads[0]["path"], "passed.json").read_text()) for step in steps]
    assert [(trace["job"], trace["attempt"]) for trace in traces] == [("tests", 2), ("tests step 2", 2)]


def test_the_second_run_leaves_the_reports_of_the_first_and_adds_none(pull, repo, trace, tmp_path):
    (elsewhere := tmp_path / "other reports").mkdir()
    (temporary := tmp_path / "temporary").mkdir()
    script = f"""
        echo $$ > first
        mkdir reports
        for folder in reports "$RUNNER_TEMP" "{elsewhere}"; do echo $$ >> "$folder/run.$$"; done
        echo $$ >> ../beside.txt
        {PYTEST} --junitxml={tmp_path}/junit/report.xml -o junit_suite_name=run$$
    """

    step = trace(script, variables={"RUNNER_TEMP": temporary})

    first = (repo.path / "first").read_text().strip()
    assert (step.code, outcomes(step), step.annotations) == (1, ["failed", "passed"], [])
    for folder in (repo.path / "reports", temporary, elsewhere):
        assert [path.name for path in folder.glob("run.*")] == [f"run.{first}"]
    assert (tmp_path / "beside.txt").read_text() == f"{first}\n"
    assert f'name="run{first}"' in (tmp_path / "junit/report.xml").read_text()
    assert step.log.count("1 failed") == 1


def test_the_second_run_adds_no_summary_output_variable_or_annotation(trace, tmp_path):
    (variables := tmp_path / "variables").touch()
    script = """
        echo summary >> "$GITHUB_STEP_SUMMARY"
        echo "recorded=${PYTHONPATH:+yes}" | tee -a "$GITHUB_ENV" >> "$GITHUB_OUTPUT"
        echo "::add-mask::secret$$"
        echo "::error::own ##[warning]own"
        exit 3
    """

    step = trace(script, variables={"GITHUB_ENV": variables, "PYTHONPATH": ""})

    assert (step.code, step.summary, step.outputs["recorded"]) == (3, "summary\n", "")
    assert variables.read_text() == "recorded=\n"
    assert (step.log.count("\n::error::own"), step.log.count("##[warning]")) == (1, 1)
    assert len(re.findall(r"^::add-mask::secret", step.log, re.MULTILINE)) == 2
    assert "nothing was recorded" in step.annotations[-1]


def test_a_snapshot_and_a_cache_of_the_first_run_do_not_change_the_second(repo, trace):
    tests = """\
from pathlib import Path

def test_passes():
    pass

def test_snapshot():
    existed = Path("answer.txt").exists()
    Path("answer.txt").touch()
    assert existed
"""
    repo.commit("Add a snapshot test", {"tests/test_cart.py": tests})

    step = trace(PYTEST.replace("-p no:cacheprovider", "--lf"))

    assert sorted(outcomes(step)) == ["failed", "passed"]
    assert (repo.path / "answer.txt").exists()
    assert "test_snapshot" in (repo.path / ".pytest_cache/v/cache/lastfailed").read_text()


def test_a_cancelled_second_run_is_undone_and_uploads_nothing(repo, trace, tmp_path):
    script = """
        echo "recorded=${PYTHONPATH:+yes}" > report
        test -n "$PYTHONPATH" || exit 3
        touch "$STARTED"
        exec sleep 100
    """
    started = repo.path / "started"

    step = trace(script, variables={"PYTHONPATH": "", "STARTED": started}, cancel_when=started)

    assert (step.code, step.uploads, started.exists()) == (3, [], False)
    assert (repo.path / "report").read_text() == "recorded=\n"


def test_a_timeout_stops_a_hung_test_and_its_trace_is_uploaded(repo, trace, tmp_path):
    reached = tmp_path / "reached"
    hanging = f"""\
import time

def total(prices):
    open({str(reached)!r}, "w").close()
    time.sleep(100)

discounted = total
"""
    repo.commit("Wait", {"cart.py": hanging})
    # Only the second run starts pytest, so that only it needs time to reach the test.
    script = f'echo "recorded=${{PYTHONPATH:+yes}}" > report\ntest -n "$PYTHONPATH" || sleep 100\n{PYTEST}'
    variables = {"PYTHONPATH": "", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": 1}

    for seconds in (3, 10, 40):  # A busy machine may not start pytest in time.
        step = trace(script, timeout=f"{seconds}s", variables=variables)
        if reached.exists():
            break

    assert (step.code, len(step.uploads), "unfinished" in outcomes(step)) == (124, 1, True)
    assert step.annotations[0].startswith("::error")
    assert f"after {seconds} seconds" in step.annotations[0]
    assert (repo.path / "report").read_text() == "recorded=\n"


def test_a_timeout_also_limits_the_only_run_of_always(trace):
    step = trace("sleep 100", timeout="0.005", record="always")

    assert (step.code, "after 0.3 seconds" in step.annotations[0]) == (124, True)


@pytest.mark.parametrize(
    ("shell", "script", "code", "log"),
    [
        ("sh", "echo one; false; echo two", 1, "one"),
        ("bash {0}", "false; echo two", 0, "two"),
        ("bash -el {0}", "shopt -q login_shell && echo login", 0, "login"),
        ("bash -c \". {0} 'a b'\"", 'echo "[$1]"', 0, "[a b]"),
        ("python", "print(__file__[-3:]); raise SystemExit(4)", 4, ".py"),
    ],
)
def test_the_shell_is_given_as_for_a_step(trace, tmp_path, monkeypatch, shell, script, code, log):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")

    step = trace(script, shell=shell, record="always", variables={"HOME": tmp_path})

    assert (step.code, log in step.log.splitlines()) == (code, True)


def test_powershell_gets_a_script_that_stops_on_errors_and_keeps_the_exit_code(tmp_path, monkeypatch):
    shutil.copy(shutil.which("true"), tmp_path / "pwsh")
    monkeypatch.setenv("PATH", str(tmp_path))

    command = shell_command("pwsh", "pytest", tmp_path / "my script")

    assert command == [str(tmp_path / "pwsh"), "-command", f". '{tmp_path}/my script.ps1'"]
    first, script, last = (tmp_path / "my script.ps1").read_text().splitlines()
    assert ("'stop'" in first, script, "exit $LASTEXITCODE" in last) == (True, "pytest", True)


def test_a_closed_standard_output_keeps_the_exit_code_of_the_tests(trace, tmp_path):
    for closing, lines in [("os.close(1)", 0), ("read, write = os.pipe(); os.dup2(write, 1)", 1)]:
        python = tmp_path / "python"
        python.write_text(
            f"#!{sys.executable}\nimport os, sys\n{closing}\n"
            "os.execv(sys.executable, [sys.executable, *sys.argv[1:]])\n"
        )
        python.chmod(0o755)

        green = trace("true", record="always", python=python)
        red = trace("exit 6", python=python)

        assert (green.code, red.code, "Traceback" in green.log + red.log) == (0, 6, False)
        assert red.log.count("cannot write to standard output") == lines


def test_a_runners_own_reason_for_recording_nothing_is_shown(repo, trace, tmp_path):
    repo.commit("Add Java", {"pom.xml": "<project/>", "A.java": "class A {}"})
    (tmp_path / "programs").mkdir()
    (tmp_path / "programs/bash").symlink_to(shutil.which("bash"))
    (tmp_path / "programs/git").symlink_to(shutil.which("git"))
    variables = {"PATH": tmp_path / "programs", "JAVA_HOME": "", "XDG_CACHE_HOME": tmp_path / "cache"}

    step = trace("exit 1", variables=variables)

    assert "Java was not recorded" in step.annotations[0]


def test_plugins_that_do_not_load_by_themselves_are_no_obstacle(pull, trace):
    step = trace(f"{PYTEST} --disable-plugin-autoload")

    assert outcomes(step) == ["failed", "passed"]


@pytest.mark.parametrize("obstacle", ["another owner", "no git", "inherited variables"])
def test_a_container_job_gets_the_right_commit_and_paths(repo, trace, tmp_path, obstacle):
    files = {"backend/cart.py": shop.BROKEN_CART, "backend/tests/test_cart.py": shop.TESTS}
    commit = repo.commit("Add a backend", files)
    (programs := tmp_path / "programs").mkdir()
    (programs / "bash").symlink_to(shutil.which("bash"))
    other = Repo.init(tmp_path / "other")
    variables = {
        "another owner": {"GIT_TEST_ASSUME_DIFFERENT_OWNER": 1},
        "no git": {"PATH": programs},
        "inherited variables": {"GIT_DIR": other.path / ".git", "GIT_WORK_TREE": repo.path / "backend"},
    }

    step = trace(PYTEST, working_directory="backend", variables=variables[obstacle] | {"GITHUB_SHA": commit})

    recorded = load_traces([Path(step.outputs["artifact-path"])], pytest.fail)
    assert (recorded.commit, "backend/cart.py" in recorded.files) == (commit, True)
