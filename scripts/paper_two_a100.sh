#!/bin/bash
# The paper's run on two A100s of a SLURM cluster, with any further settings:
#   scripts/paper_two_a100.sh checkpoints/genie RACO slurm.partition=gpu [--dry-run]
# `sinfo -o %G` shows what your cluster calls its GPUs. The same command resumes.
set -eu
usage="usage: $0 GENIE_MODEL CORPUS [key=value ...]"

exec radi train radi4gcr --slurm \
    train.init="${1:?$usage}" retrieval.corpus="${2:?$usage}" \
    train.devices=2 slurm.cpus_per_device=8 'slurm.options=[--gres=gpu:a100:2,--mem=96G]' \
    "${@:3}"
