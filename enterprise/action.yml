# The same as ../action.yml, but it uses no other action. The runner downloads every action that a step names
# before the job starts, even for a step that is skipped, and Enterprise Server may not have them.
name: kcojit for GitHub Enterprise Server
description: Comment on the defect risk of pull requests and, when tests fail, on where the defect is.

inputs:
  command:
    description: >-
      score, train, trace or diagnose. By default trace if `run` is given, else score on pull_request, push and
      merge_group, train on schedule and workflow_dispatch, and diagnose on workflow_run.
  comment:
    description: "score: when to comment, always, risky or never. Overrides `risk_comment` in .kcojit.yml."
  fail-above:
    description: "score: fail the step if the probability of a defect is above this number, from 0 to 1."
  run:
    description: "trace: the test command."
  shell:
    description: "trace: as a step's `shell`, such as pwsh or `bash -el {0}`. `defaults.run` does not apply here."
    default: bash
  working-directory:
    description: "trace: where to run the command, from the workspace. `defaults.run` does not apply here."
    default: .
  record:
    description: "trace: after-failure records a second run, made only if the first fails. always records the only run."
    default: after-failure
  timeout:
    description: "trace: stop each run of the tests after this many minutes, or a time such as 90s, and record the hang."
  name:
    description: "trace: a name that distinguishes the calls of a reusable workflow. By default the job's id."
  matrix:
    description: "trace: the matrix values that name this job, as a JSON object."
    default: ${{ toJSON(matrix) }}
  python:
    description: A Python 3.11 or later to run kcojit on. By default one on the PATH.
  token:
    description: The token for the API and for git. The tests never see it.
    default: ${{ github.token }}
  login:
    description: The account of a `token` of your own, such as my-app[bot].

outputs:
  level:
    description: "score: low, medium or high."
    value: ${{ steps.kcojit.outputs.level }}
  probability:
    description: "score: the probability of a defect in the whole change, from 0 to 1."
    value: ${{ steps.kcojit.outputs.probability }}
  percentile:
    description: "score: the change's percentile among recent commits, from 0 to 100."
    value: ${{ steps.kcojit.outputs.percentile }}
  result:
    description: "score: the path of a JSON file with the change, its commits and its files."
    value: ${{ steps.kcojit.outputs.result }}
  artifact-name:
    description: The name of the artifact to upload, if there is one.
    value: ${{ steps.kcojit.outputs.artifact-name }}
  artifact-path:
    description: The folder to upload.
    value: ${{ steps.kcojit.outputs.artifact-path }}

runs:
  using: composite
  steps:
    - name: Look for a Python
      id: found
      if: inputs.python == ''
      shell: bash
      run: |
        probe='import os, sys
        assert sys.version_info >= (3, 11)
        if os.environ["NEEDS_WHEELS"] == "true":
            import ensurepip, sysconfig
            assert sys.version_info < (3, 15) and not sysconfig.get_config_var("Py_GIL_DISABLED")
            assert sys.implementation.name == "cpython" and sys.version_info.releaselevel == "final"
        print("python=" + sys.executable)'
        { python3 -I -c "$probe" || python -I -c "$probe" || true; } 2>/dev/null >>"$GITHUB_OUTPUT"
      env:
        NEEDS_WHEELS: ${{ inputs.run == '' }}

    - name: Run kcojit
      id: kcojit
      shell: bash
      run: |
        if [ -z "$KCOJIT_INPUT_PYTHON" ]; then
          echo "::error title=kcojit::found no Python 3.11 to 3.14 with venv. Install one, or set the input 'python'."
          exit 1
        fi
        exec "$KCOJIT_INPUT_PYTHON" -I -X utf8 "$GITHUB_ACTION_PATH/../kcojit/action/main.py"
      env:
        KCOJIT_INPUT_PYTHON: ${{ inputs.python || steps.found.outputs.python }}
        KCOJIT_INPUT_COMMAND: ${{ inputs.command }}
        KCOJIT_INPUT_TOKEN: ${{ inputs.run == '' && inputs.token || '' }}
        KCOJIT_INPUT_LOGIN: ${{ inputs.login || (inputs.token == github.token && 'github-actions[bot]') || '' }}
        KCOJIT_INPUT_COMMENT: ${{ inputs.comment }}
        KCOJIT_INPUT_FAIL_ABOVE: ${{ inputs.fail-above }}
        KCOJIT_INPUT_RUN: ${{ inputs.run }}
        KCOJIT_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        KCOJIT_INPUT_SHELL: ${{ inputs.shell }}
        KCOJIT_INPUT_RECORD: ${{ inputs.record }}
        KCOJIT_INPUT_TIMEOUT: ${{ inputs.timeout }}
        KCOJIT_INPUT_NAME: ${{ inputs.name }}
        KCOJIT_INPUT_MATRIX: ${{ inputs.matrix }}
