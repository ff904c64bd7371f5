# Comments on where the defect is when CI fails, and posts the scores of pull requests from forks.
# GitHub runs this file only from the default branch.
name: Diagnose

on: # zizmor: ignore[dangerous-triggers] Nothing of the pull request is checked out or run.
  workflow_run:
    # The `name:` of each test workflow, and of the risk workflow. `kcojit status` checks this list.
    # GitHub never runs this file for a name that is not listed, and does not say so.
    workflows:
      - "CI"
      - "Risk"
    types: [completed]

permissions: {}

jobs:
  diagnose:
    # Spends no minutes on the default branch, or on scores that are posted already.
    if: >-
      github.event.workflow_run.head_repository.id != github.event.repository.id ||
      (github.event.workflow_run.name != 'Risk' &&
      github.event.workflow_run.head_branch != github.event.repository.default_branch)
    runs-on: ubuntu-latest
    permissions:
      actions: read # to download the traces
      contents: read # to read the diff, the settings and the model
      pull-requests: write # to comment
    steps:
      - name: kcojit
        uses: kcojit/kcojit@main
