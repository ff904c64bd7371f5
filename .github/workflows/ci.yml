name: CI

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  tests:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: ${{ matrix.python }}
      - run: make lint
      - name: Install the programs without which tests skip
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/git" \
            --override-channels --channel conda-forge "git>=2.54" git-lfs
          npm install --no-audit --no-fund --ignore-scripts --prefix "$RUNNER_TEMP/npm" husky@9 simple-git-hooks@2
          .venv/bin/pip install --quiet lefthook prek tox
          mkdir "$RUNNER_TEMP/bin"
          ln -s "$RUNNER_TEMP"/git/bin/{git,git-lfs} "$RUNNER_TEMP"/npm/node_modules/.bin/* "$RUNNER_TEMP/bin"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - uses: ./
        env:
          REQUIRE_HOOK_TOOLS: "1" # A hook test fails, instead of skipping, if its program is missing.
        with:
          run: make test
          record: after-failure
