"""Write examples/workflows from the templates that `kcojit init` uses. `make examples` runs this."""

from pathlib import Path

from kcojit.workflows import own_workflows
from kcojit.workflows.editing import add_step
from kcojit.workflows.explain_step import explain_step
from kcojit.workflows.workflow import Workflow

ACTION = "kcojit/kcojit@main"
TEST_WORKFLOW = """\
# Your own test workflow. `kcojit init` adds only the last step, and the `id` of the test step.
name: CI # If yours has another name, list that name in diagnose.yml.

on:
  pull_request:
  merge_group:
  push:
    branches: [main] # Its failures show which tests were failing already.

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false # A cancelled job leaves no trace.
      matrix:
        python: ["3.10", "3.13"]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: ${{ matrix.python }}
      - run: pip install -r requirements.txt
      - run: pytest
"""


def generate() -> dict[str, str]:
    """Return the text of each example by its file name."""
    workflow = Workflow.parse("ci.yml", TEST_WORKFLOW)
    *_, test_step = workflow.steps()
    edited = add_step(test_step, "tests", explain_step(test_step, "tests", ACTION, [workflow]))
    assert edited is not None

    examples = {"ci.yml": edited.text}
    for command, template in own_workflows.TEMPLATES.items():
        examples[f"{template}.yml"] = own_workflows.render(
            command, name=template.title(), action=ACTION, followed=["CI", "Risk"], risk_name="Risk"
        )
    return examples


if __name__ == "__main__":
    for name, text in generate().items():
        Path(__file__).with_name("workflows").joinpath(name).write_text(text, encoding="utf-8", newline="\n")
