# For an upstream: does this pull request break a downstream?
# Copy it to .github/workflows/, and set these repository variables:
#   KNOCKON_GIT_URL        knockon's git URL, ending in @COMMIT to pin it
#   DOWNSTREAM_REPOSITORY  owner/name
name: knockon

on: pull_request

permissions:
  contents: read

concurrency:
  group: knockon-${{ github.ref }}
  cancel-in-progress: true

jobs:
  downstream:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    env:
      KNOCKON_GIT_URL: ${{ vars.KNOCKON_GIT_URL }}
      DOWNSTREAM_REPOSITORY: ${{ vars.DOWNSTREAM_REPOSITORY }}
    steps:
      - uses: actions/checkout@v5
        with:
          path: upstream
          fetch-depth: 0 # --base needs the merge base
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install knockon
        run: python -I -m pip install "git+${KNOCKON_GIT_URL:?}"
      - name: Clone the downstream
        run: git clone --depth 1 "$GITHUB_SERVER_URL/${DOWNSTREAM_REPOSITORY:?}" downstream
      # The lines that break are in another repository, so they go to the log and the summary.
      - name: Check
        run: >-
          knockon check --upstream upstream --base "origin/$GITHUB_BASE_REF"
          --downstream downstream
          --report "markdown=$GITHUB_STEP_SUMMARY" --report html=knockon.html
      - if: ${{ !cancelled() && hashFiles('knockon.html') != '' }}
        uses: actions/upload-artifact@v4
        with:
          name: knockon
          path: knockon.html
