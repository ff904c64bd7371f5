# Learns from the default branch each night. Keep it in a file of its own: when GitHub
# pauses the schedule of an idle public repository, it pauses the file's other triggers too.
name: <<name>>

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: kcojit-train

jobs:
  train:
    runs-on: ubuntu-latest
    permissions:
      contents: write # to publish refs/kcojit/model
      issues: read # to learn which issues were bugs
      pull-requests: read # and which pull requests closed them
    steps:
      - name: kcojit
        uses: <<action>>
