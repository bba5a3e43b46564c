name: ctxsim check
description: Fail the change that makes your coding agents dearer.
branding:
  icon: dollar-sign
  color: green

inputs:
  paths:
    description: >-
      Transcripts, claude -p output, exports or workloads, one on each line. With auto, the
      budget file's paths, or else the runner's own transcripts.
    default: auto
  budget:
    description: The budget file. By default ctxsim.toml, or [tool.ctxsim] in pyproject.toml.
  settings:
    description: Replay under this settings.json.
  agents:
    description: Replay under these agent definitions.
  baseline:
    description: Compare with this baseline.
  junit:
    description: Also write JUnit XML to this file.
  arguments:
    description: Any other flags, separated by spaces.

outputs:
  verdict:
    description: within, over or unknown.
    value: ${{ steps.check.outputs.verdict }}

runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install ctxsim
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/ctxsim"
        # bin, or Scripts on Windows
        folders=("$RUNNER_TEMP"/ctxsim/[bS]*/)
        "${folders[0]}python" -m pip install --quiet \
          --constraint "$GITHUB_ACTION_PATH/requirements.lock" "$GITHUB_ACTION_PATH"

    - name: Check the budgets
      id: check
      shell: bash
      env:
        PATHS: ${{ inputs.paths }}
        BUDGET: ${{ inputs.budget }}
        SETTINGS: ${{ inputs.settings }}
        AGENTS: ${{ inputs.agents }}
        BASELINE: ${{ inputs.baseline }}
        JUNIT: ${{ inputs.junit }}
        ARGUMENTS: ${{ inputs.arguments }}
      run: |
        read -r -d '' -a words <<< "$ARGUMENTS" || true
        words+=(${BUDGET:+--budget "$BUDGET"} ${SETTINGS:+--settings "$SETTINGS"})
        words+=(${AGENTS:+--agents "$AGENTS"} ${BASELINE:+--baseline "$BASELINE"})
        words+=(${JUNIT:+--junit "$JUNIT"} --)
        # A blank line is passed on and refused: it is the output of a step that did not run.
        if [ "$PATHS" != auto ]; then
          while IFS= read -r path; do words+=("$path"); done <<< "${PATHS%$'\n'}"
        fi

        folders=("$RUNNER_TEMP"/ctxsim/[bS]*/)
        status=0
        "${folders[0]}ctxsim" check "${words[@]}" || status=$?
        verdicts=(within over)
        echo "verdict=${verdicts[status]:-unknown}" >> "$GITHUB_OUTPUT"
        exit "$status"
