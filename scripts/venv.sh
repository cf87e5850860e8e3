# Sourced by the other scripts. `prepare [EXTRAS]` makes .venv if it is missing or out of date, and
# sets $bin. It writes to stderr only, since stdout may be a report.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

find_python() {
  local candidate
  for candidate in ${PYTHON:-python3 python3.13 python3.12 python3.11 python}; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  echo "error: knockon needs Python 3.11 or newer. Install it, or set PYTHON to its path." >&2
  return 1
}

prepare() {
  local extras=${1:-} venv=$root/.venv python
  local stamp=$venv/installed${extras:+-$extras}
  if [[ ! -f $venv/pyvenv.cfg ]]; then
    python=$(find_python) || exit 2
    "$python" -m venv "$venv" >&2 || { rm -rf "$venv"; exit 2; }
  fi
  bin=$venv/bin
  [[ -d $bin ]] || bin=$venv/Scripts
  if ! cmp -s "$root/pyproject.toml" "$stamp"; then
    echo "Installing knockon into $venv" >&2
    "$bin/python" -m pip install --quiet --disable-pip-version-check \
      --editable "$root${extras:+[$extras]}" >&2 || exit 2
    "$bin/python" -m compileall -q "$root/pipeline" "$root/stages" >&2 || true
    cp "$root/pyproject.toml" "$stamp"
  fi
}
