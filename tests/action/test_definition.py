"""What act would hide, since it passes inputs by a route that GitHub lacks."""

import re
from dataclasses import fields
from pathlib import Path

import pytest
import yaml

from kcojit.action.job import INPUT_PREFIX, Inputs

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
    enterprise = yaml.safe_load((ROOT / "enterprise/action.yml").read_text())
    found, kcojit, coverage, fetch, experiment = enterprise["runs"]["steps"]

    inputs = ACTION["inputs"] | {"python": enterprise["inputs"]["python"]}
    del inputs["upload"]
    variables = STEPS["kcojit"]["env"] | {"KCOJIT_INPUT_PYTHON": kcojit["env"]["KCOJIT_INPUT_PYTHON"]}
    del variables["KCOJIT_INPUT_UPLOAD"], variables["KCOJIT_INPUT_SET_UP"]
    assert (enterprise["inputs"], enterprise["outputs"]) == (inputs, ACTION["outputs"])
    assert (found, kcojit["env"]) == (STEPS["found"], variables)
    assert coverage["if"] == STEPS["coverage"]["if"]
    assert fetch == STEPS["fetch"]
    assert experiment["if"] == STEPS["experiment"]["if"]
    assert experiment["env"].keys() == STEPS["experiment"]["env"].keys() - {"KCOJIT_INPUT_SET_UP"}


@pytest.mark.parametrize("folder", ["examples/workflows", ".github/workflows"])
def test_diagnose_follows_the_test_and_risk_workflows_and_no_other(folder):
    texts = {path.stem: path.read_text() for path in (ROOT / folder).glob("*.yml")}

    followed = {name for name, text in texts.items() if is_triggered(texts["diagnose"], text)}

    assert followed == {"ci", "risk"}
