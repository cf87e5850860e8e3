# For a downstream: is the pull request that moves the upstream pin complete?
# Copy it to .github/workflows/, and set these repository variables:
#   KNOCKON_GIT_URL    knockon's git URL, ending in @COMMIT to pin it
#   UPSTREAM_GIT_URL   the upstream's git URL
#   UPSTREAM_PIN_FILE  the file that holds the upstream tag or commit, and nothing else
name: knockon upgrade

on: pull_request

permissions:
  contents: read

jobs:
  upgrade:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      KNOCKON_GIT_URL: ${{ vars.KNOCKON_GIT_URL }}
      UPSTREAM_GIT_URL: ${{ vars.UPSTREAM_GIT_URL }}
      UPSTREAM_PIN_FILE: ${{ vars.UPSTREAM_PIN_FILE }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # the pull request as merged, and HEAD^, the branch that it goes into
          persist-credentials: false
      - id: pin
        name: Read the pin before and after
        run: |
          {
            echo "old=$(git show "HEAD^:${UPSTREAM_PIN_FILE:?}" | tr -d '[:space:]')"
            echo "new=$(tr -d '[:space:]' < "$UPSTREAM_PIN_FILE")"
          } >> "$GITHUB_OUTPUT"
      - if: ${{ steps.pin.outputs.old != steps.pin.outputs.new }}
        uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - if: ${{ steps.pin.outputs.old != steps.pin.outputs.new }}
        name: Check
        env:
          OLD: ${{ steps.pin.outputs.old }}
          NEW: ${{ steps.pin.outputs.new }}
        run: |
          python -I -m pip install "git+${KNOCKON_GIT_URL:?}"
          git clone --bare "${UPSTREAM_GIT_URL:?}" "$RUNNER_TEMP/upstream.git"
          knockon check --upstream "$RUNNER_TEMP/upstream.git" --old "$OLD" --new "$NEW" \
            --old-downstream-rev HEAD^ --strict \
            --format github --report "markdown=$GITHUB_STEP_SUMMARY"
