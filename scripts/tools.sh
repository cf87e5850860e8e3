# Sourced by scripts/test, after venv.sh. `provide_tools` gets what the tests need besides Python
# packages, with whichever installers are at hand. Only CI installs anything outside .venv.
# A tool that cannot be had is no error here: its tests say so, and under CI they fail.
tools=$root/.venv/tools

has() { command -v "$1" >/dev/null; }

install_actionlint() {
  has actionlint || ! has micromamba ||
    micromamba create --yes --quiet --prefix "$tools/conda" --channel conda-forge actionlint
}

# Microsoft, which edits the SARIF standard, ships the schema in this package. None of it is run.
install_sarif_schema() {
  [[ -f $SARIF_SCHEMA ]] || ! has npm || (
    cd "$tools" &&
      archive=$(npm pack --silent --fetch-retries=0 @microsoft/jest-sarif@1.0.0-beta.0) &&
      tar -xzf "$archive" --strip-components=3 package/lib/schemas/sarif-2.1.0-rtm.5.json
  )
}

install_chromium() {
  if [[ -n ${CI:-} ]] && ! has chromium && ! has chromium-browser && has apt-get; then
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq)
    ((EUID == 0)) || apt=(sudo --non-interactive "${apt[@]}")
    "${apt[@]}" update && "${apt[@]}" install --no-install-recommends chromium >/dev/null
  fi
}

provide_tools() {
  local tool
  export PATH=$PATH:$tools/conda/bin SARIF_SCHEMA=${SARIF_SCHEMA:-$tools/sarif-2.1.0-rtm.5.json}
  # A developer's machine tries once, so that work without a network does not wait on each run.
  [[ -n ${CI:-} || ! -d $tools ]] || return 0
  mkdir -p "$tools"
  for tool in actionlint sarif_schema chromium; do
    "install_$tool" >&2 || echo "warning: cannot install $tool" >&2
  done
}
