#!/usr/bin/env bash
# Checks both engines on a GPU (launch, parity, same seed twice, resume), times them, and trains one
# 300-epoch run. Run setup_upstream.sh first. Options: --data FOLDER, --out DIR; see --help.
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/environment.sh
source "$ROOT/scripts/environment.sh"

# A machine that has torch on its own Python needs no environment.
python=$(find_python)
SKCL_PROJECT=$ROOT PYTHONPATH=$PYTHONPATH:$ROOT exec "$python" "$ROOT/benchmarks/gpu_check.py" "$@"
