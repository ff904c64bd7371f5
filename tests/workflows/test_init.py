"""`kcojit init` on workflows of many shapes."""

import json
import runpy
import textwrap
from pathlib import Path

import pytest
import yaml

from support import Repo

ROOT = Path(__file__).parents[2]
CONDITION = "failure() && steps.tests.outcome == 'failure'"
HEAD = "name: CI\non: pull_request\njobs:\n  test:\n    runs-on: ubuntu-latest\n    steps:\n"
PLAIN = HEAD + "      - run: pytest\n"
OWN_FILES = {"kcojit-risk.yml", "kcojit-train.yml", "kcojit-diagnose.yml"}
WINDOWS_OR_BASH = "${{ runner.os == 'Windows' && 'pwsh' || 'bash' }}"


def test_the_new_step_follows_the_test_step_and_everything_else_stays(workflows):
    steps = """\
      - run: pip install pytest

      - name: Test  # Slow.
        # The options are in pytest.ini.
        run: pytest

      # Always last.
      - run: echo done
"""
    workflows.write("ci.yml", HEAD + steps)

    output = workflows.init()

    added = f"""\
      - name: Explain the failed tests
        if: {CONDITION}
        uses: acme/tools@v1
        with:
          command: explain
          run: pytest

"""
    steps = steps.replace("Slow.\n", "Slow.\n        id: tests\n").replace(
        "      # Always", added + "      # Always"
    )
    assert workflows.text("ci.yml") == HEAD + steps
    assert set(workflows.files()) == {"ci.yml", *OWN_FILES}
    assert workflows.followed() == ["CI", "kcojit risk"]
    assert "git add .github/workflows/ci.yml .github/workflows/kcojit-risk.yml" in output


@pytest.mark.parametrize(
    "steps",
    [
        "      - run: pytest",
        "      - run: |\n          pytest\n          # A comment of the script.",
        "      - run: |+\n          pytest\n\n\n      - run: ls\n",
        "      - run: >-\n          pytest\n          -q\n\n          ls\n# The end.\n",
        "      - run: |2\n           pytest \n          \tls\n",
        "      - run: pytest\n          -q\n",
        "      - run: \"pytest -k 'a: b' \\u00e9 # c\"\n",
        "      - run: pytest\t# After a tab.\n\t# Before one.\n",
        "    - run: pytest\n    timeout-minutes: 5\n",
        "     -    run: pytest\n          name: Test\n",
        "      -\n        run: pytest\n",
        "      - {\n          run: pytest }\n",
        "      - {id: tests, run: pytest} # In flow style.\n",
        "      - &step\n        run: pytest\n...\n",
        "      - name: &command pytest\n        run: *command\n",
        "      - run: pytest ${{ github.event_name == 'push' && '--slow' || '' }}\n",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_any_layout_gets_the_same_command(workflows, steps, newline):
    if newline == "\r\n" and not steps.endswith("\n"):
        steps += "\n"
    workflows.repo.write({".github/workflows/ci.yml": ("\ufeff" + HEAD + steps).replace("\n", newline)})
    command = workflows.steps()[0]["run"]

    workflows.init()

    test, explain = workflows.steps()[:2]
    assert (test["id"], explain["if"]) == ("tests", CONDITION)
    assert explain["with"]["run"] == test["run"]
    assert test["run"].rstrip("\n") == command.rstrip("\n")
    assert workflows.text("ci.yml").count("\n") == workflows.text("ci.yml").count(newline)


def test_the_shell_the_folder_the_environment_and_the_time_limit_are_repeated(workflows):
    workflows.repo.write({"web/package.json": '{"scripts": {"ci": "jest"}}'})
    workflows.write(
        "ci.yml",
        """
        on: [push, pull_request]
        defaults: {run: {shell: "bash -el {0}", working-directory: api}}
        jobs:
          test:
            runs-on: ubuntu-latest
            defaults: {run: {working-directory: web}}
            steps:
              - {id: Tests, run: ls}
              - run: npm run ci
                timeout-minutes: 7
                env: {A: "3.10", B: 1, C: "on", D: "${{ secrets.D }}", E: null, F: "x\\ny"}
              - id: own
                run: pytest
                shell: sh
                working-directory: .
        """,
    )

    workflows.init()

    _, first, first_explain, _, second_explain = workflows.steps()
    assert first["id"] == "tests-2"
    assert first_explain["env"] == first["env"]
    assert first_explain["with"] == {
        "command": "explain",
        "run": "npm run ci",
        "shell": "bash -el {0}",
        "working-directory": "web",
        "timeout": 7,
    }
    assert "steps.own.outcome" in second_explain["if"]
    assert (second_explain["with"]["shell"], second_explain["with"]["working-directory"]) == ("sh", ".")
    assert workflows.followed()[0] == ".github/workflows/ci.yml"


@pytest.mark.parametrize(
    ("job", "command", "shell"),
    [
        ("runs-on: windows-2025", "pytest", "pwsh"),
        ("runs-on: [self-hosted, gpu]", "pytest", WINDOWS_OR_BASH),
        ("runs-on: ${{ matrix.os }}; strategy: {matrix: {os: [ubuntu-latest, macos-15]}}", "pytest", None),
        (
            "runs-on: ${{ matrix.os }}; strategy: {matrix: {os: [macos-15], include: [{os: windows-2025}]}}",
            "pytest",
            WINDOWS_OR_BASH,
        ),
        ("runs-on: ubuntu-latest; container: {image: python}", "pytest", "sh"),
        ("runs-on: ubuntu-latest", "ls | head -1 && pytest", "bash -e {0}"),
    ],
)
def test_githubs_default_shell_is_repeated(workflows, job, command, shell):
    text = PLAIN.replace("runs-on: ubuntu-latest", job.replace("; ", "\n    "))
    workflows.write("ci.yml", text.replace("pytest", command))

    workflows.init()

    assert workflows.steps()[1]["with"].get("shell") == shell


def test_a_step_that_may_fail_is_explained_and_still_cannot_fail_the_job(workflows):
    workflows.write("ci.yml", PLAIN + "        continue-on-error: true\n")

    workflows.init()

    explain = workflows.steps()[1]
    assert explain["if"] == "${{ !cancelled() && steps.tests.outcome == 'failure' }}"
    assert explain["continue-on-error"] is True


@pytest.mark.parametrize(
    ("values", "step", "is_found"),
    [
        ("[ruff check, pytest]", "run: ${{ matrix.x }}", True),
        ("[ruff check, mypy]", "run: ${{ matrix.x }}", False),
        ("[pytest, npm publish]", "run: ${{ matrix.x }}", False),
        ("[lint, py312]", "run: tox\n        env:\n          TOXENV: ${{ matrix.x }}", True),
        ("[{TOXENV: lint}, {TOXENV: docs}]", "run: tox\n        env: ${{ matrix.x }}", False),
        ("[a]", "run: pytest\n        if: github.event_name == 'push'", False),
        ("[a]", "run: pytest\n        if: github.event_name == 'push' || matrix.x", True),
        ("[a]", "run: pytest = 1\n        shell: python", False),
    ],
)
def test_the_matrix_and_the_condition_decide(workflows, values, step, is_found):
    head = HEAD.replace("    steps", f"    strategy: {{matrix: {{x: {values}}}}}\n    steps")
    workflows.write("ci.yml", f"{head}      - {step}\n")

    workflows.init()

    assert len(workflows.steps()) == (2 if is_found else 1)


@pytest.mark.parametrize(
    ("events", "is_edited"),
    [
        ("on: [push, pull_request]", True),
        ('"on":\n  - pull_request', True),
        ("on:\n  pull_request:\n    branches: [main]", True),
        ("'on': {pull_request: null}", True),
        ("on: push", False),
        ("on: workflow_call", False),
        ("on: pull_request_target", False),
        ("on: [pull_request, pull_request_target]", False),
        ("on: {pull_request: {types: [closed]}}", False),
    ],
)
def test_only_workflows_of_pull_requests_are_edited(workflows, events, is_edited):
    text = PLAIN.replace("on: pull_request", events)
    workflows.write("ci.yml", text)

    workflows.init()

    assert (workflows.text("ci.yml") != text) == is_edited
    assert ("CI" in workflows.followed()) == is_edited


def test_a_step_that_also_publishes_is_named_and_not_repeated(workflows):
    workflows.repo.write({"Makefile": "test:\n\tpytest\n\ttwine upload dist/*\n"})
    workflows.write("ci.yml", PLAIN.replace("pytest", "make test"))

    output = workflows.init()

    assert len(workflows.steps()) == 1
    assert "'make test' in job 'test': it also publishes" in output


@pytest.mark.parametrize("has_privileged_caller", [False, True])
def test_a_reusable_workflow_is_edited_and_its_caller_is_followed(workflows, has_privileged_caller):
    events = "on: {workflow_call: {inputs: {tool: {type: string}}}}"
    workflows.write(
        "ci.yml", PLAIN.replace("on: pull_request", events).replace("pytest", "${{ inputs.tool }}")
    )
    jobs = """
        jobs:
          one: {uses: ./.github/workflows/ci.yml, with: {tool: pytest}}
          two: {uses: ./.github/workflows/ci.yml, with: {tool: tox}}
    """
    workflows.write("main.yml", "name: C++ [all]\non: pull_request" + textwrap.dedent(jobs))
    if has_privileged_caller:
        workflows.write("label.yml", "on: pull_request_target" + textwrap.dedent(jobs))

    workflows.init()

    if has_privileged_caller:
        assert len(workflows.steps()) == 1
    else:
        assert workflows.steps()[1]["with"]["name"] == "ci / test ${{ inputs.tool }}"
        assert workflows.followed() == [r"C\+\+ \[all\]", "kcojit risk"]


def test_jobs_that_share_steps_through_aliases_each_get_one_new_step(workflows):
    workflows.write(
        "ci.yml",
        """
        on: pull_request
        jobs:
          one:
            runs-on: ubuntu-latest
            steps: &steps
              - &test
                run: pytest
                env: &env {A: b}
          two:
            runs-on: ubuntu-latest
            steps: *steps
          three:
            runs-on: windows-latest
            steps:
              - {id: tests, run: ls}
              - *test
        """,
    )

    workflows.init()

    for job, length in (("one", 2), ("two", 2), ("three", 3)):
        steps = workflows.steps(job=job)
        assert len(steps) == length
        assert (steps[-2]["id"], steps[-1]["env"]) == ("tests-2", {"A": "b"})
    assert workflows.steps(job="three")[-1]["with"]["shell"] == "pwsh"


@pytest.mark.parametrize("step", ["parallel: [{run: pytest}]", "run: pytest\n        background: true"])
def test_a_step_that_runs_beside_others_is_named_and_not_repeated(workflows, step):
    workflows.write("ci.yml", f"{HEAD}      - {step}\n")

    assert "'pytest' in job 'test': it runs beside other steps" in workflows.init()
    assert len(workflows.steps()) == 1


@pytest.mark.parametrize(
    "text",
    [
        HEAD + "      - {run: pytest}\n",
        HEAD + "      [{run: pytest}]\n",
        json.dumps({"name": "CI", "on": "pull_request", "jobs": yaml.safe_load(PLAIN)["jobs"]}),
        PLAIN.replace("steps:", "steps: &steps") + "  other: {runs-on: windows-latest, steps: *steps}\n",
    ],
)
def test_where_new_lines_are_not_enough_they_are_printed(workflows, text):
    workflows.write("ci.yml", text)

    output = workflows.init()

    assert workflows.text("ci.yml") == text
    assert "`id: tests`" in output
    (step,) = yaml.safe_load(output.partition("after it:\n\n")[2].partition("\n\n")[0])
    assert (step["if"], step["with"]["run"]) == (CONDITION, "pytest")
    assert "CI" in workflows.followed()


@pytest.mark.parametrize(
    "content",
    [
        b"on: [pull_request\n",
        b"name: caf\xe9\n",
        b"a: \x00\n",
        b"[" * 5000,
        b"a: &a [*a]\n",
        b"a: 1\n---\nb: 2\n",
        b"a0: &a0 [x]\n" + b"".join(b"a%d: &a%d [*a%d, *a%d]\n" % (n + 1, n + 1, n, n) for n in range(40)),
    ],
    ids=range(7),
)
def test_an_unreadable_workflow_is_named_and_the_others_are_set_up(workflows, content):
    workflows.repo.write({".github/workflows/bad.yml": content})
    workflows.write("odd.yml", "on: pull_request\njobs: {a: 1, b: {steps: x}, c: {steps: [1, {run: [2]}]}}\n")
    workflows.write("ci.yml", PLAIN)

    assert "Skipped .github/workflows/bad.yml: " in workflows.init()
    assert len(workflows.steps()) == 2


def test_without_a_test_step_our_workflows_are_still_written(workflows):
    assert "Found no step that runs tests" in workflows.init()
    assert set(workflows.files()) == OWN_FILES
    assert workflows.followed() == ["kcojit risk"]


def test_a_later_test_workflow_is_added_to_the_list(workflows):
    workflows.init()
    workflows.write("ci.yml", PLAIN)

    workflows.init()

    assert workflows.followed() == ["kcojit risk", "CI"]


def test_a_file_of_the_user_with_one_of_our_names_is_kept(workflows):
    workflows.write("kcojit-risk.yml", "on: push\njobs: {}\n")

    workflows.init()

    assert workflows.text("kcojit-risk.yml") == "on: push\njobs: {}\n"
    assert workflows.steps("kcojit-risk-2.yml", "score")[0]["uses"] == "acme/tools@v1"


def test_workflows_that_were_copied_by_hand_get_no_duplicates(workflows):
    job = "jobs: {a: {steps: [{uses: kcojit/kcojit@main}]}}\n"
    workflows.write("risk.yml", f"name: Risk\non: pull_request\n{job}")
    workflows.write("train.yml", f"on: [schedule]\n{job}")
    workflows.write("diagnose.yml", f"on: {{workflow_run: {{workflows: [Risk]}}}}\n{job}")
    workflows.write("ci.yml", HEAD + "      - uses: kcojit/kcojit@main\n        with: {run: pytest}\n")
    before = workflows.files()

    output = workflows.init()

    assert workflows.files() == before
    assert '\n    workflows: ["Risk", "CI"]\n' in output


def test_the_first_explain_step_comes_with_a_warning_about_an_inherited_version(workflows, kcojit):
    workflows.write("risk.yml", "on: pull_request\njobs: {a: {steps: [{uses: acme/kcojit@v0.2.0}]}}\n")
    workflows.write("ci.yml", PLAIN)

    assert kcojit(workflows.repo, "init", "--dry-run", "--action", "acme/kcojit@v1").err.startswith("Would")
    assert "If acme/kcojit@v0.2.0 is older, update" in kcojit(workflows.repo, "init").err

    workflows.write("other.yml", PLAIN.replace("CI", "Other"))
    assert kcojit(workflows.repo, "init").err == ""


def test_a_dry_run_prints_a_patch_of_exactly_what_a_real_run_does(workflows, repo, kcojit, tmp_path):
    workflows.write("ci.yml", PLAIN.rstrip())
    repo.commit("Add CI")

    outcome = kcojit(repo, "init", "--action", "acme/tools@v1", "--dry-run")

    assert (outcome.code, repo.git("status", "--porcelain")) == (0, "")
    assert "Would edit .github/workflows/ci.yml" in outcome.err
    workflows.init()
    (tmp_path / "patch").write_text(outcome.out)
    repo.git("apply", "--reverse", str(tmp_path / "patch"))
    assert repo.git("status", "--porcelain") == ""


def test_with_the_app_there_is_no_diagnose_workflow(workflows, kcojit):
    workflows.write("ci.yml", PLAIN)

    assert kcojit(workflows.repo, "init", "--app", "--action", "acme/kcojit@v1").code == 0

    assert sorted(workflows.files()) == ["ci.yml", "kcojit-risk.yml", "kcojit-train.yml"]
    assert workflows.steps()[1]["with"]["command"] == "explain"
    assert kcojit(workflows.repo, "status").code == 0


@pytest.mark.parametrize(("minutes", "is_tight"), [("5", True), ("30", False), ("${{ vars.LIMIT }}", False)])
def test_a_tight_timeout_of_the_job_is_pointed_out(workflows, minutes, is_tight):
    workflows.write("ci.yml", f"{PLAIN}    timeout-minutes: {minutes}\n")

    assert ("Check the job's 'timeout-minutes" in workflows.init()) == is_tight


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Record where kcojit was installed from, as pip does."""

    def write_record(origin):
        record = tmp_path / "site/kcojit-9.dist-info/direct_url.json"
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(json.dumps(origin))
        monkeypatch.syspath_prepend(tmp_path / "site")

    return write_record


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("https://user:secret@github.com/acme/kcojit.git", "acme/kcojit@0123abc"),
        ("ssh://git@github.com/acme/kcojit", "acme/kcojit@0123abc"),
        ("https://git.example.invalid/acme/kcojit.git", None),
        ("file:///home/me/kcojit", None),
    ],
)
def test_the_address_comes_from_the_installation(workflows, kcojit, install, url, address):
    install({"url": url, "vcs_info": {"vcs": "git", "commit_id": "0123abc"}})

    outcome = kcojit(workflows.repo, "init")

    if address:
        assert workflows.steps("kcojit-risk.yml", "score")[0]["uses"] == address
    else:
        assert "Pass --action OWNER/REPO@REF" in outcome.refusal
        assert not workflows.files()


def test_the_address_of_a_local_clone_needs_a_commit_that_is_on_github(workflows, kcojit, install, tmp_path):
    clone = Repo.init(tmp_path / "my clone")
    pushed = clone.commit("Release", {"vendored/setup.cfg": ""})
    clone.git("remote", "add", "origin", "https://git.example.invalid/mirror/kcojit")
    clone.git("remote", "add", "hub", "git@github.com:acme/kcojit.git")
    clone.git("update-ref", "refs/remotes/origin/main", pushed)
    clone.git("update-ref", "refs/remotes/hub/main", pushed)

    def diff(origin):
        install(origin)
        return kcojit(workflows.repo, "init", "--dry-run").out

    used = f"uses: acme/kcojit@{pushed}\n"
    assert used in diff({"url": clone.path.as_uri(), "dir_info": {}})
    assert diff({"url": (clone.path / "vendored").as_uri(), "dir_info": {}}) == ""

    clone.commit("Not pushed")
    assert diff({"url": clone.path.as_uri(), "dir_info": {}}) == ""
    assert used in diff({"url": clone.path.as_uri(), "vcs_info": {"vcs": "git", "commit_id": pushed}})


@pytest.mark.parametrize("address", ["", "acme/tools", "tools@v1", "acme/tools@v1\nrun: x", "../a@v1"])
def test_an_invalid_address_is_an_error(workflows, kcojit, address):
    assert "OWNER/REPO@REF" in kcojit(workflows.repo, "init", "--action", address).refusal


def test_the_examples_agree_with_the_templates():
    generated = runpy.run_path(str(ROOT / "examples/generate_workflows.py"))["generate"]()

    examples = {path.name: path.read_text() for path in (ROOT / "examples/workflows").iterdir()}
    assert examples == generated, "Edit kcojit/workflows/templates, and run 'make examples'."
