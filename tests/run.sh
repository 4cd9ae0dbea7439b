#!/usr/bin/env bash
# Installs what the tests need, then runs several files at once. Arguments go to pytest; `-n 0` runs one.
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/environment.sh
source "$ROOT/scripts/environment.sh"

install_package test
cd "$ROOT"
exec "$ENVIRONMENT_PYTHON" -m pytest -n auto --maxprocesses 4 --dist loadfile "$@"
