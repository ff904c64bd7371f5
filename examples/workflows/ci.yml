# Your own test workflow. Only the last step is new: the test command moves under `with`.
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
      - uses: kcojit/kcojit@main
        with:
          run: pytest
          timeout: 20m # Optional. Keep it under half of the job's `timeout-minutes`.
