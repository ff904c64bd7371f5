name: kcojit
description: Comment on the defect risk of pull requests and, when tests fail, on where the defect is.
branding:
  icon: crosshair
  color: red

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
  upload:
    description: false leaves the upload to a step of your own.
    default: "true"
  python:
    description: A Python 3.11 or later to run kcojit on. By default one on the PATH, else one is set up.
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

    - name: Set up a Python
      id: installed
      if: inputs.python == '' && steps.found.outputs.python == ''
      uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
      with:
        python-version: "3.13"
        update-environment: false

    - name: Run kcojit
      id: kcojit
      shell: bash
      run: |
        if [ -n "$KCOJIT_INPUT_SET_UP" ]; then # Outside /opt/hostedtoolcache, that Python cannot find its library.
          export KCOJIT_INPUT_LIBRARY_PATH=$LD_LIBRARY_PATH
          export LD_LIBRARY_PATH=${KCOJIT_INPUT_SET_UP%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
        fi
        exec "$KCOJIT_INPUT_PYTHON" -I -X utf8 "$GITHUB_ACTION_PATH/kcojit/action/main.py"
      env:
        KCOJIT_INPUT_SET_UP: ${{ runner.os == 'Linux' && steps.installed.outputs.python-path || '' }}
        KCOJIT_INPUT_PYTHON: ${{ inputs.python || steps.found.outputs.python || steps.installed.outputs.python-path }}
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
        KCOJIT_INPUT_UPLOAD: ${{ inputs.upload }}

    - name: Upload the trace, the report or a fork's scores
      if: ${{ !cancelled() && inputs.upload != 'false' && steps.kcojit.outputs.artifact-name != '' }}
      continue-on-error: true # Trouble with storage must not fail passing tests.
      uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
      with:
        name: ${{ steps.kcojit.outputs.artifact-name }}
        path: ${{ steps.kcojit.outputs.artifact-path }}
        retention-days: 7
        if-no-files-found: ignore
