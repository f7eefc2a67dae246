#!/usr/bin/env bash
# `radi doctor --gpu` on a machine without a network, which has torch, transformers, lightning,
# peft, typer, pyarrow, scipy and matplotlib, and lacks radi's smaller dependencies.
#   scripts/gpu_check.sh pack [PYTHON_VERSION]    after `make install`: packs those into .gpu-check/
#   scripts/gpu_check.sh [DOCTOR_OPTIONS]         there, in a copy of the tree with that folder
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
archive=${RADI_GPU_CHECK_ARCHIVE:-$root/.gpu-check/packages.tar.xz}
packages=$(mktemp -d)
trap 'rm -rf "$packages"' EXIT

if [ "${1:-}" = pack ]; then
    PATH=$root/.venv/bin:$PATH uv pip install --quiet --no-deps --target "$packages" \
        --python-version "${2:-3.12}" --python-platform x86_64-manylinux_2_28 \
        --constraint "$root/constraints.txt" \
        cloudpickle omegaconf lemminflect pystemmer pycocoevalcap
    # The Java scorers take 100 MB, and the checks use none of them.
    find "$packages/pycocoevalcap" -type f ! -name '*.py' -delete
    mkdir -p "$(dirname "$archive")"
    tar -C "$packages" -cJf "$archive.partial" .
    mv "$archive.partial" "$archive"
    du -h "$archive"
elif [ -f "$archive" ]; then
    tar -C "$packages" -xJf "$archive"
    PYTHONPATH=$root:$packages "${PYTHON:-python3}" -m radi doctor --gpu "$@"
else
    echo "error: $archive is missing; where there is a network, run: $0 pack" >&2
    exit 2
fi
