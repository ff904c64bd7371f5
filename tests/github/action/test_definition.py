"""What act would hide, since it passes inputs by a route that GitHub lacks."""

import re
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import pytest
import yaml

from kcojit.github.action.inputs import INPUT_PREFIX, Inputs
from kcojit.github.action.main import requirements

ROOT = Path(__file__).parents[3]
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


def test_the_upload_follows_a_failed_test_step_and_lasts_a_week():
    upload = ACTION["runs"]["steps"][-1]

    assert "!cancelled()" in upload["if"]
    assert upload["with"]["retention-days"] == 7


@pytest.mark.parametrize("command", ["score", "diagnose"])
def test_a_command_imports_no_package_that_is_not_installed_for_it(command):
    left_out = set(requirements("train")) - set(requirements(command))
    script = f"import sys, kcojit.github.action.{command}; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()

    absent = {line.partition(">")[0].lower().replace("scikit-", "sk") for line in left_out}
    assert "sklearn" in absent
    assert absent.isdisjoint(imported)
