# shellcheck shell=bash
# Finding Python and installing the package. Sourced by the other scripts, which set ROOT.

fail() {
  echo "error: $*" >&2
  exit 2
}

# The virtual or conda environment that is active, or else .venv. Conda's base is never installed into.
if [ -n "${VIRTUAL_ENV:-}" ]; then
  ENVIRONMENT=$VIRTUAL_ENV
elif [ -n "${CONDA_PREFIX:-}" ] && [ "${CONDA_DEFAULT_ENV:-base}" != base ]; then
  ENVIRONMENT=$CONDA_PREFIX
else
  ENVIRONMENT=$ROOT/.venv
fi
ENVIRONMENT_PYTHON=$ENVIRONMENT/bin/python

# This checkout's overlay is the one that runs, also in an environment that another checkout installed into.
export PYTHONPATH="$ROOT/overlay${PYTHONPATH:+:$PYTHONPATH}"

# Prints a Python that is new enough.
find_python() {
  local candidate
  for candidate in "$ENVIRONMENT_PYTHON" python3 python python3.14 python3.13 python3.12 python3.11; do
    if "$candidate" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      echo "$candidate"
      return
    fi
  done
  fail "Python 3.11 or later is needed, and none is on PATH."
}

# install_package [EXTRA]: the overlay and requirements.txt, with an extra of pyproject.toml if one is named.
# A stamp is written last, so an install that was interrupted is repeated and a finished one is not.
install_package() {
  local extra=${1:-} stamp wanted python
  stamp=$ENVIRONMENT/.skcl-installed${extra:+-$extra}
  wanted="$ROOT $(cat "$ROOT/requirements.txt" "$ROOT/pyproject.toml" | cksum)"
  if [ -x "$ENVIRONMENT_PYTHON" ] && [ -f "$stamp" ] && [ "$(cat "$stamp")" = "$wanted" ]; then
    return
  fi
  if ! "$ENVIRONMENT_PYTHON" -m pip --version >/dev/null 2>&1; then
    if [ "$ENVIRONMENT" = "$ROOT/.venv" ]; then
      python=$(ENVIRONMENT_PYTHON=python3 find_python) || exit
      "$python" -m venv "$ENVIRONMENT" || fail "Cannot create $ENVIRONMENT. On Debian or Ubuntu, install python3-venv."
    else
      "$ENVIRONMENT_PYTHON" -m ensurepip >/dev/null || fail "The active environment $ENVIRONMENT has no pip."
    fi
  fi
  echo "Installing into $ENVIRONMENT. A first install takes some minutes, because PyTorch is several GB."
  (cd "$ROOT" && PYTHONPATH='' "$ENVIRONMENT_PYTHON" -m pip install --quiet --editable ".${extra:+[$extra]}") ||
    fail "pip could not install the requirements; its reason is above. Mend that and run this again."
  echo "$wanted" >"$stamp"
}
