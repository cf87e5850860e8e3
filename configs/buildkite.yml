# For an upstream: does this pull request break a downstream?
# Add the step to your pipeline. The agent needs bash, git, Python 3.11 or newer, and:
#   KNOCKON_GIT_URL     knockon's git URL, ending in @COMMIT to pin it
#   DOWNSTREAM_GIT_URL  the downstream's git URL
# A doubled dollar sign leaves a variable to the job's shell; a single one is filled in on upload.
steps:
  - label: knockon
    if: build.pull_request.id != null
    timeout_in_minutes: 15
    artifact_paths:
      - knockon.html
    command: |
      set -eu
      work="$$(mktemp -d)"
      trap 'rm -rf "$$work"' EXIT
      python3 -I -m venv "$$work/venv"
      "$$work/venv/bin/pip" install "git+$${KNOCKON_GIT_URL:?}"
      git clone --depth 1 "$${DOWNSTREAM_GIT_URL:?}" "$$work/downstream"
      git fetch origin "refs/heads/$$BUILDKITE_PULL_REQUEST_BASE_BRANCH"
      status=0
      "$$work/venv/bin/knockon" check --upstream . --base "$$(git rev-parse FETCH_HEAD)" \
        --downstream "$$work/downstream" \
        --report "markdown=$$work/knockon.md" --report html=knockon.html || status=$$?
      if [ "$$status" -eq 1 ]; then
        buildkite-agent annotate --context knockon --style error < "$$work/knockon.md"
      fi
      exit "$$status"
