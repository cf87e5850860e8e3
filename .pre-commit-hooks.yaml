- id: knockon-deps
  name: knockon deps
  description: Find what a change of a lock file breaks, in the project and in its dependencies.
  entry: knockon deps
  language: python
  files: ^((uv|poetry|pdm)\.lock|pylock\.([^./]+\.)?toml|requirements([^/]*|/[^/]+)\.txt)$
  pass_filenames: false # knockon finds the lock that changed
  verbose: true # else a pass would hide its reviews and warnings
  stages: [pre-commit, manual] # at a later stage, HEAD already has the change
  minimum_pre_commit_version: "3.2.0"
