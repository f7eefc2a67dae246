#!/bin/bash
# Two nodes without a scheduler. Run it on both, in a folder that they share:
#   on node-a:  scripts/two_nodes_torchrun.sh 0 node-a radi4gcr retrieval.corpus=RACO
#   on node-b:  scripts/two_nodes_torchrun.sh 1 node-a radi4gcr retrieval.corpus=RACO
# DEVICES is the number of processes a node (default: its GPUs). PORT is where they meet.
set -eu
usage="usage: $0 NODE_RANK FIRST_HOST RECIPE [key=value ...]"

exec torchrun --nnodes=2 --nproc-per-node="${DEVICES:-gpu}" --node-rank="${1:?$usage}" \
    --master-addr="${2:?$usage}" --master-port="${PORT:-29500}" \
    -m radi train "${3:?$usage}" "${@:4}"
