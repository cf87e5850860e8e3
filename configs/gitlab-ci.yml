# Copy the template and the job that you need into .gitlab-ci.yml, and set these CI/CD variables:
#   KNOCKON_GIT_URL                 knockon's git URL, ending in @COMMIT to pin it
#   DOWNSTREAM_GIT_URL              for an upstream's merge requests
#   UPSTREAM_GIT_URL, UPSTREAM_PIN  for a downstream's schedule: the pin is the upstream tag or
#                                   commit that it works with
.knockon:
  image: python:3.13
  before_script:
    - python -I -m pip install "git+${KNOCKON_GIT_URL:?}"
    - other="$(mktemp -d)"
  artifacts:
    when: always
    paths:
      - knockon.html
    reports:
      junit: knockon.xml

# For an upstream: does this merge request break a downstream?
knockon-merge-request:
  extends: .knockon
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  variables:
    GIT_DEPTH: "0" # --base needs the merge base
  script:
    - git clone --depth 1 "${DOWNSTREAM_GIT_URL:?}" "$other"
    # A merged results pipeline has merged the target's head; any other has only the diff's base.
    - base="${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
    - >-
      knockon check --upstream . --base "$base" --downstream "$other"
      --report junit=knockon.xml --report html=knockon.html

# For a downstream: what would break if we moved to upstream's main branch today?
knockon-nightly:
  extends: .knockon
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - git clone --bare "${UPSTREAM_GIT_URL:?}" "$other"
    - >-
      knockon check --upstream "$other" --old "${UPSTREAM_PIN:?}" --new HEAD
      --report gitlab=knockon.json --report junit=knockon.xml --report html=knockon.html
  artifacts:
    reports:
      codequality: knockon.json
