#!/usr/bin/env bash
# Short runs of commongen-cpu, each without one ingredient and for about the same time.
#   benchmarks/pointer_ablation.sh DATA CORPUS DIR
set -euo pipefail
data=$1 corpus=$2 work=$3

run() {
    local name=$1
    shift
    echo "$name: $(radi train commongen-cpu --json "run.dir=$work/$name" "data.path=$data" \
        "retrieval.corpus=$corpus" retrieval.include_train=false data.caption_examples=125000 \
        data.holdout=800 train.steps=200 train.warmup_steps=30 sample.candidates=1 \
        sample.steps=5 eval.every=0 eval.protocol=coco "$@")"
}

run whole
run no-retrieval retrieval.kind=none train.steps=400
run papers-objective model.family=genie model.pretrained=null model.genie.width=256 \
    model.genie.heads=4 model.genie.encoder_feed_forward=768 model.genie.encoder_layers=1 \
    model.genie.decoder_layers=3 train.steps=120 sample.steps=16 sample.temperature=1
run no-captions data.caption_examples=0
run all-references data.caption_examples=0 data.sentences_only=false
run no-word-vectors model.pretrained=null
run no-extra-passages train.extra_passages=0
