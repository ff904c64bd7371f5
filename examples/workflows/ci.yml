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
        id: tests
      - name: Explain the failed tests
        if: failure() && steps.tests.outcome == 'failure'
        uses: kcojit/kcojit@main
        with:
          command: explain
          run: pytest
