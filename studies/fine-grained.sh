#!/usr/bin/env bash
# The study that README.md here plans. Running it again trains only what is missing.
set -euo pipefail
HERE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
USAGE="usage: bash studies/fine-grained.sh NAME=FOLDER... [-- options of skcl probe]

NAME is cifar, groceries or butterflies. BACKBONES chooses among resnet18 and facebook/dinov2-small."

sets=()
while [ $# -gt 0 ] && [ "$1" != -- ]; do
  case $1 in
  cifar=?* | groceries=?* | butterflies=?*) sets+=("$1") && shift ;;
  *) echo "$USAGE" >&2 && exit 2 ;;
  esac
done
[ ${#sets[@]} -gt 0 ] || { echo "$USAGE" >&2 && exit 2; }
[ $# -eq 0 ] || shift

for entry in "${sets[@]}"; do
  name=${entry%%=*}
  options=(--descriptions "$HERE/descriptions/$name.csv" --max-per-class 60 --imbalance 30 --image-size 168)
  case $name in
  cifar) options=(--graph cifar100 --image-size 112 --set compile=true) ;;
  groceries) options+=(--classes leaf) ;;
  esac
  for backbone in ${BACKBONES:-resnet18 facebook/dinov2-small}; do
    skcl probe "${entry#*=}" --backbone "$backbone" --out "probe/$name" "${options[@]}" "$@"
  done
done
python3 "$HERE/summarise.py" probe probe/summary
