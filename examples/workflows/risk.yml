# Scores each pull request, and comments on those that need attention. It needs no checkout.
name: Risk # diagnose.yml names this workflow twice. If you rename it, edit both.

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review]
  merge_group: # Or a merge queue would wait for ever, if this check is required.

permissions: {}

concurrency:
  group: risk-${{ github.ref }}
  cancel-in-progress: true

jobs:
  score:
    runs-on: ubuntu-latest
    permissions:
      contents: read # to fetch the commits and the model
      pull-requests: write # to comment
    steps:
      - uses: kcojit/kcojit@main
