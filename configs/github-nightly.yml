# For a downstream: what would break if we moved to upstream's main branch today?
# Copy it to .github/workflows/, and set these repository variables:
#   KNOCKON_GIT_URL   knockon's git URL, ending in @COMMIT to pin it
#   UPSTREAM_GIT_URL  the upstream's git URL
#   UPSTREAM_PIN      the upstream tag or commit that this project works with
name: knockon nightly

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  actions: read # upload-sarif needs it in a private repository
  contents: read
  security-events: write

jobs:
  upstream-main:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      KNOCKON_GIT_URL: ${{ vars.KNOCKON_GIT_URL }}
      UPSTREAM_GIT_URL: ${{ vars.UPSTREAM_GIT_URL }}
      UPSTREAM_PIN: ${{ vars.UPSTREAM_PIN }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install knockon
        run: python -I -m pip install "git+${KNOCKON_GIT_URL:?}"
      - name: Clone the upstream
        run: git clone --bare "${UPSTREAM_GIT_URL:?}" "$RUNNER_TEMP/upstream.git"
      # If the pin is on main's first-parent chain, add --blame to name each finding's commit.
      - name: Check
        run: >-
          knockon check --upstream "$RUNNER_TEMP/upstream.git" --old "${UPSTREAM_PIN:?}" --new HEAD
          --format github --report "markdown=$GITHUB_STEP_SUMMARY"
          --report sarif=knockon.sarif --report html=knockon.html
      - if: ${{ !cancelled() && hashFiles('knockon.html') != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: knockon
          path: knockon.html
      # Remove this step, and two of the permissions, where code scanning is off.
      - if: ${{ !cancelled() && hashFiles('knockon.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: knockon.sarif
          category: knockon
