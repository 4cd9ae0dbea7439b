#!/usr/bin/env bash
# Clones ConCutMix at its pin, patches it, and installs the overlay.
set -euo pipefail
ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
USAGE="usage: bash setup_upstream.sh [--check | --export]

  (no option)  clone ConCutMix into upstream/, apply patches/series, and install into .venv
               or into the environment that is active
  --check      only verify that the patches apply, by blob id
  --export     turn the commits in upstream/ back into patches/

UPSTREAM_URL overrides the address: a fork, a mirror or a local clone."
# shellcheck source=scripts/environment.sh
source "$ROOT/scripts/environment.sh"

case "$*" in
"" | --check | --export) ;;
-h | --help) echo "$USAGE" && exit ;;
*) fail "Unknown option '$*'."$'\n'"$USAGE" ;;
esac

python=$(find_python)
"$python" -m skcl.patchset "$ROOT" "$@"
if [ $# -eq 0 ]; then
  install_package ""
  echo "Installed in $ENVIRONMENT. Next: bash run_official.sh skcl_full05 300"
fi
