"""What act would hide, since it passes inputs by a route that GitHub lacks."""

import re
from dataclasses import fields
from pathlib import Path

import pytest
import yaml

from kcojit.action.inputs import INPUT_PREFIX, Inputs

from fake_github.composite import SetUpError
from fake_github.runner import is_triggered

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "action.yml").read_text()
ACTION = yaml.safe_load(TEXT)
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}


def test_every_input_reaches_the_code_through_the_environment():
    passed = STEPS["kcojit"]["env"]
    for input in fields(Inputs):
        assert f"inputs.{input.name.replace('_', '-')}" in passed[INPUT_PREFIX + input.name.upper()]
    assert set(re.findall(r"inputs\.([\w-]+)", TEXT)) == set(ACTION["inputs"])
    assert not any("${{" in step.get("run", "") for step in STEPS.values())


def test_the_manual_names_every_input_and_output():
    manual = (ROOT / "docs/action.md").read_text()

    assert [name for name in (*ACTION["inputs"], *ACTION["outputs"]) if f"`{name}`" not in manual] == []


def test_a_server_without_our_nested_actions_can_run_only_the_enterprise_definition(project, repo, runner):
    runner.available_actions = set()
    with pytest.raises(SetUpError):
        runner.step(project, "push", run="true", upload="false")

    step = runner.step(project, "push", workspace=repo, action_folder="enterprise", run="exit 3", python="")

    assert (step.code, Path(step.outputs["artifact-path"]).is_dir()) == (3, True)


def test_the_enterprise_definition_keeps_in_step():
    text = (ROOT / "enterprise/action.yml").read_text()
    enterprise = yaml.safe_load(text.replace("$GITHUB_ACTION_PATH/..", "$GITHUB_ACTION_PATH"))
    steps = {step["id"]: step for step in enterprise["runs"]["steps"]}

    inputs = ACTION["inputs"] | {"python": enterprise["inputs"]["python"]}
    del inputs["upload"]
    assert (enterprise["inputs"], enterprise["outputs"]) == (inputs, ACTION["outputs"])
    assert list(steps) == ["found", "prepare", "kcojit", "coverage", "fetch", "experiment"]
    for id, step in steps.items():
        variables = dict(STEPS[id]["env"])
        variables.pop("KCOJIT_INPUT_SET_UP", None)
        variables.pop("KCOJIT_INPUT_UPLOAD", None)
        if "KCOJIT_INPUT_PYTHON" in variables:
            variables["KCOJIT_INPUT_PYTHON"] = "${{ inputs.python || steps.found.outputs.python }}"
        assert step == STEPS[id] | {"env": variables}


def test_both_restores_of_the_cache_confine_tar():
    assert STEPS["restore_late"]["env"]["TAR_OPTIONS"] == STEPS["restore"]["env"]["TAR_OPTIONS"]


@pytest.mark.parametrize("folder", ["examples/workflows", ".github/workflows"])
def test_diagnose_follows_the_test_and_risk_workflows_and_no_other(folder):
    texts = {path.stem: path.read_text() for path in (ROOT / folder).glob("*.yml")}

    followed = {name for name, text in texts.items() if is_triggered(texts["diagnose"], text)}

    assert followed == {"ci", "risk"}
