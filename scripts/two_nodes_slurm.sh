#!/bin/bash
# Two SLURM nodes with two GPUs each, unless the settings say otherwise:
#   scripts/two_nodes_slurm.sh radi4gcr retrieval.corpus=RACO train.devices=4
set -eu

exec radi train "${1:?usage: $0 RECIPE [key=value ...]}" --slurm \
    train.nodes=2 train.devices=2 "${@:2}"
