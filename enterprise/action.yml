# The same as ../action.yml, but it uses no other action. The runner downloads every action that a step names
# before the job starts, even for a step that is skipped, and Enterprise Server may not have them.
name: kcojit for GitHub Enterprise Server
description: Comment on the defect risk of pull requests and, when tests fail, on where the defect is.

inputs:
  command:
    description: >-
      score, train, explain, trace or diagnose. By default trace if `run` is given, else score on pull_request, push
      and merge_group, train on schedule and workflow_dispatch, and diagnose on workflow_run.
  comment:
    description: "score: when to comment, always, risky or never. Overrides `risk_comment` in .kcojit.yml."
  coverage:
    description: >-
      score, trace: coverage reports, from which the comment lists the changed lines that no test ran. One path or
      pattern on each line.
  fail-above:
    description: "score: fail the step if the probability of a defect is above this number, from 0 to 1."
  run:
    description: "explain, trace: the test command."
  shell:
    description: "explain, trace: as a step's `shell`, such as pwsh or `bash -el {0}`. `defaults.run` does not apply here."
    default: bash
  working-directory:
    description: "explain, trace: where to run the command, from the workspace. `defaults.run` does not apply here."
    default: .
  record:
    description: "trace: after-failure records a second run, made only if the first fails. always records the only run."
    default: after-failure
  timeout:
    description: "explain, trace: stop each run of the tests after this many minutes, or a time such as 90s, and record the hang."
  budget:
    description: "explain, trace: the most time for experiments, in minutes or as a time such as 90s. 0 only records."
    default: 5m
  name:
    description: "explain, trace: a name that distinguishes the calls of a reusable workflow. By default the job's id."
  matrix:
    description: "explain, trace: the matrix values that name this job, as a JSON object."
    default: ${{ toJSON(matrix) }}
  cache:
    description: false downloads kcojit's dependencies on every run, and keeps none.
    default: "true"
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
    description: "score: the change's percentile among recent pull requests or commits, from 0 to 100."
    value: ${{ steps.kcojit.outputs.percentile }}
  result:
    description: "score: the path of a JSON file with the change, its commits, its files and the findings."
    value: ${{ steps.kcojit.outputs.result }}
  artifact-name:
    description: The name of the artifact to upload, if there is one.
    value: ${{ steps.kcojit.outputs.artifact-name || steps.coverage.outputs.artifact-name }}
  artifact-path:
    description: The folder to upload.
    value: ${{ steps.kcojit.outputs.artifact-path || steps.coverage.outputs.artifact-path }}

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
        if os.environ["NEEDS_WHEELS"] != "true":
            print("python=" + sys.executable)
        import ensurepip, sysconfig
        assert sys.version_info < (3, 15) and not sysconfig.get_config_var("Py_GIL_DISABLED")
        assert sys.implementation.name == "cpython" and sys.version_info.releaselevel == "final"
        print("python=" + sys.executable)
        print("has-wheels=true")'
        { python3 -I -c "$probe" || python -I -c "$probe" || true; } 2>/dev/null >>"$GITHUB_OUTPUT"
      env:
        NEEDS_WHEELS: ${{ inputs.run == '' }}

    - name: Look for work and for cached wheels
      id: prepare
      if: inputs.run == ''
      shell: bash
      run: source "$GITHUB_ACTION_PATH/../kcojit/action/launch.sh" prepare
      env:
        KCOJIT_INPUT_PYTHON: ${{ inputs.python || steps.found.outputs.python }}
        KCOJIT_INPUT_COMMAND: ${{ inputs.command }}
        KCOJIT_INPUT_TOKEN: ${{ inputs.token }}
        KCOJIT_INPUT_LOGIN: ${{ inputs.login || (inputs.token == github.token && 'github-actions[bot]') || '' }}
        KCOJIT_INPUT_CACHE: ${{ inputs.cache }}

    - name: Run kcojit
      id: kcojit
      if: steps.prepare.outputs.is-done == ''
      shell: bash
      run: source "$GITHUB_ACTION_PATH/../kcojit/action/launch.sh" command
      env:
        KCOJIT_INPUT_PYTHON: ${{ inputs.python || steps.found.outputs.python }}
        KCOJIT_INPUT_COMMAND: ${{ inputs.command }}
        KCOJIT_INPUT_TOKEN: ${{ inputs.run == '' && inputs.token || '' }}
        KCOJIT_INPUT_LOGIN: ${{ inputs.login || (inputs.token == github.token && 'github-actions[bot]') || '' }}
        KCOJIT_INPUT_COMMENT: ${{ inputs.comment }}
        KCOJIT_INPUT_COVERAGE: ${{ inputs.coverage }}
        KCOJIT_INPUT_FAIL_ABOVE: ${{ inputs.fail-above }}
        KCOJIT_INPUT_RUN: ${{ inputs.run }}
        KCOJIT_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        KCOJIT_INPUT_SHELL: ${{ inputs.shell }}
        KCOJIT_INPUT_RECORD: ${{ inputs.record }}
        KCOJIT_INPUT_TIMEOUT: ${{ inputs.timeout }}
        KCOJIT_INPUT_BUDGET: ${{ inputs.budget }}
        KCOJIT_INPUT_CACHE: ${{ inputs.cache }}
        KCOJIT_INPUT_NAME: ${{ inputs.name }}
        KCOJIT_INPUT_MATRIX: ${{ inputs.matrix }}

    - name: Pack the coverage of passing tests
      id: coverage
      if: inputs.run != '' && inputs.coverage != ''
      continue-on-error: true
      shell: bash
      run: source "$GITHUB_ACTION_PATH/../kcojit/action/launch.sh" coverage
      env:
        KCOJIT_INPUT_PYTHON: ${{ inputs.python || steps.found.outputs.python }}
        KCOJIT_INPUT_COVERAGE: ${{ inputs.coverage }}
        KCOJIT_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        KCOJIT_INPUT_TRACE_FOLDER: ${{ steps.kcojit.outputs.artifact-path }}

    # Only this step gets the token. The tests have run by now, so it trusts no program on the job's PATH, no
    # variable and no git configuration, and it reads no file of the workspace or of this Action.
    - name: Fetch the base into a private clone
      id: fetch
      if: ${{ !cancelled() && steps.kcojit.outputs.recorded-run != '' }}
      continue-on-error: true
      shell: ${{ runner.os == 'Windows' && 'bash' || '/bin/bash' }} --noprofile --norc -p -e -f {0}
      run: |
        PATH=/usr/bin:/bin:/mingw64/bin:/usr/local/bin
        for name in $(compgen -e); do
          case $name in
            PATH | SYSTEMROOT | *_proxy | *_PROXY) ;;
            *) export -n "${name?}" ;;
          esac
        done
        folder=$(mktemp -d "$RUNNER_TEMP/kcojit/base-XXXXXX")
        cd "$folder"
        export HOME=$PWD GIT_CONFIG_NOSYSTEM=1 GIT_TERMINAL_PROMPT=0 GIT_CONFIG_COUNT=1
        export GIT_HTTP_LOW_SPEED_LIMIT=1 GIT_HTTP_LOW_SPEED_TIME=120
        basic=$(printf 'x-access-token:%s' "$KCOJIT_TOKEN" | base64 | tr -d '\n')
        export GIT_CONFIG_KEY_0=http.extraheader GIT_CONFIG_VALUE_0="Authorization: basic $basic"
        [ ${#GITHUB_SHA} != 64 ] || export GIT_DEFAULT_HASH=sha256
        git init --quiet --template=

        url=${GITHUB_SERVER_URL%/}/$GITHUB_REPOSITORY
        fetch() { git fetch --quiet --no-tags --no-auto-gc --depth="$depth" -- "$url" "$@"; }
        read -ra refspecs <<<"$KCOJIT_REFSPECS"
        for depth in 60 1000 2147483647; do # Until the commits have a common ancestor.
          if ! fetch "${refspecs[@]}" 2>/dev/null; then # A force push may have removed one of them.
            for refspec in "${refspecs[@]}"; do fetch "$refspec" || true; done
          fi
          tips=$(git rev-parse --glob=refs/fetched)
          [ -n "$tips" ] || exit 0
          if xargs git merge-base --octopus <<<"$tips" >/dev/null; then break; fi
        done
        echo "folder=$folder" >>"$GITHUB_OUTPUT"
      env:
        KCOJIT_TOKEN: ${{ inputs.token }}
        KCOJIT_REFSPECS: ${{ steps.kcojit.outputs.refspecs }}
        # These would load code before the script's first line.
        BASH_ENV: ""
        DYLD_INSERT_LIBRARIES: ""
        GCONV_PATH: ""
        LD_AUDIT: ""
        LD_LIBRARY_PATH: ""
        LD_PRELOAD: ""

    - name: Find the cause by experiment
      id: experiment
      if: ${{ !cancelled() && steps.kcojit.outputs.recorded-run != '' }}
      continue-on-error: true # The trace is uploaded whatever happens here.
      shell: bash
      run: source "$GITHUB_ACTION_PATH/../kcojit/action/launch.sh" experiment
      env:
        KCOJIT_INPUT_PYTHON: ${{ inputs.python || steps.found.outputs.python }}
        KCOJIT_INPUT_RECORDED_RUN: ${{ steps.kcojit.outputs.recorded-run }}
        KCOJIT_INPUT_CLONE: ${{ steps.fetch.outputs.folder }}
        KCOJIT_INPUT_RUN: ${{ inputs.run }}
        KCOJIT_INPUT_WORKING_DIRECTORY: ${{ inputs.working-directory }}
        KCOJIT_INPUT_BUDGET: ${{ inputs.budget }}
        KCOJIT_INPUT_CACHE: ${{ inputs.cache }}
