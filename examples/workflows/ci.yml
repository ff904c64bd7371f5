# Your own test workflow. Only the last step, and the `id` of the test step, are new.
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
      - uses: kcojit/kcojit@main
        if: failure() && steps.tests.outcome == 'failure'
        with:
          command: explain
          run: pytest # The same command as in the test step.
