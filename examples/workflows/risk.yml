# Scores each pull request, and comments on those that need attention. It needs no checkout.
name: Risk # The diagnose workflow names this one twice. If you rename it, edit both.

on:
  pull_request:
    types: [opened, synchronize, reopened, ready_for_review]
  merge_group: # Or a merge queue would wait for ever, if this check is required.

permissions: {}

concurrency:
  group: kcojit-risk-${{ github.ref }}
  cancel-in-progress: true

jobs:
  score:
    runs-on: ubuntu-latest
    permissions:
      contents: read # to fetch the commits and the model
      pull-requests: write # to comment
    steps:
      - name: kcojit
        uses: kcojit/kcojit@main
