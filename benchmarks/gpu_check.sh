#!/usr/bin/env bash
# Checks both engines on a GPU, times them, and trains 300-epoch runs. See --help, and docs/gpu.md.
# If gpu_pack.py has made gpu-pack/ (or GPU_PACK names a pack), its libraries and images are used.
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
# shellcheck source=scripts/environment.sh
source "$ROOT/scripts/environment.sh"

# A machine that has torch on its own Python needs no environment.
python=$(find_python)
export SKCL_PROJECT=$ROOT PYTHONPATH=$PYTHONPATH:$ROOT
if [ -n "${GPU_PACK:-}" ] || [ -d "$ROOT/gpu-pack" ]; then
  unpacked=$(mktemp -d)
  trap 'rm -rf "$unpacked"' EXIT
  SKCL_PACKED_IMAGES=$("$python" "$ROOT/benchmarks/gpu_unpack.py" "${GPU_PACK:-$ROOT/gpu-pack}" "$unpacked")
  export SKCL_PACKED_IMAGES PYTHONPATH=$PYTHONPATH:$unpacked/libraries
fi
if ! missing=$("$python" -c 'import pydantic, rich, safetensors, tensorboard, torchvision, tyro' 2>&1); then
  fail "${missing##*$'\n'}. Run \`bash setup_upstream.sh\`, or bring a pack to a machine that has torch: docs/gpu.md."
fi
SKCL_STARTED=$(($(date +%s) - SECONDS)) "$python" "$ROOT/benchmarks/gpu_check.py" "$@"
