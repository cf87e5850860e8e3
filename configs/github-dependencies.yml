# For a project with a lock: is this update from Dependabot, Renovate or a person safe?
# Copy it to .github/workflows/, and put knockon's git URL, ending in @COMMIT to pin it, in this
# repository variable:
#   KNOCKON_GIT_URL
# It needs no secret and no token that can write, which Dependabot's pull requests do not get.
name: knockon deps

on:
  pull_request:
    # Leave out `paths` if this is a required check: one that never starts blocks the merge.
    paths:
      - uv.lock
      - poetry.lock
      - pdm.lock
      - pylock*.toml
      - requirements*.txt
      - requirements/*.txt

permissions:
  contents: read

concurrency:
  group: knockon-deps-${{ github.ref }}
  cancel-in-progress: true

jobs:
  deps:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    env:
      KNOCKON_GIT_URL: ${{ vars.KNOCKON_GIT_URL }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # --base needs the merge base
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install knockon
        run: python -I -m pip install "git+${KNOCKON_GIT_URL:?}"
      # Add --strict before a pass may merge by itself: a package that is not checked then fails.
      - name: Check
        run: >-
          knockon deps --base "origin/$GITHUB_BASE_REF"
          --format github --report "markdown=$GITHUB_STEP_SUMMARY"
