#!/usr/bin/env bash
# Trains on the patched ConCutMix code: bash run_official.sh VARIANT EPOCHS [run options]. See --help.
# For a whole stage of the paper: bash run_official.sh official-200|official-300 [options of skcl sweep].
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
# shellcheck source=scripts/environment.sh
source "$ROOT/scripts/environment.sh"

if ! "$ENVIRONMENT_PYTHON" -c 'import pydantic, tyro' 2>/dev/null; then
  fail "The requirements are not installed in $ENVIRONMENT. Run \`bash setup_upstream.sh\` first."
fi
case ${1:-} in
  official*) command=sweep ;;
  *) command=official ;;
esac
SKCL_PROJECT=$ROOT exec "$ENVIRONMENT_PYTHON" -P -m skcl "$command" "$@"
