#!/usr/bin/env bash
# Runs every benchmark, or the named ones, and goes on past one that fails.
#   benchmarks/all.sh DATA CORPUS DIR [NAME ...]
set -uo pipefail
data=$1 corpus=$2 work=$3
shift 3
model=checkpoints/commongen-cpu
places=("data.path=$data" "retrieval.corpus=$corpus")
every=(sampling against_t5 training long_sources quality training_memory audit scoring
    scaling spread pointer_ablation retrieval_fine_tuning retrieval_dense retrieval_bm25)

run() {
    case $1 in
    against_t5)
        for shipped in checkpoints/commongen-{radi4gcr,genie} "$model"; do
            python benchmarks/against_t5.py "$data" "$corpus" --model "$shipped" \
                --t5 google/flan-t5-small facebook/bart-base || return
        done ;;
    sampling | training | long_sources | audit | scaling)
        python "benchmarks/$1.py" "$data" "$corpus" ;;
    quality)
        python benchmarks/grammar_task.py "$work/grammar" &&
            radi train "$work/grammar/recipe.yaml" >&2 &&
            python benchmarks/quality.py "$work/grammar/run" --out "$work/genie.json" &&
            python benchmarks/quality.py "$model" --out "$work/pointer.json" "${places[@]}" \
                sample.candidates=1 --samplers ancestral &&
            python benchmarks/quality.py --plot "$work/steps.svg" "$work"/{pointer,genie}.json ;;
    training_memory | spread)
        python "benchmarks/$1.py" ;;
    scoring)
        for count in 1 4; do
            radi evaluate "$model" "${places[@]}" "sample.candidates=$count" \
                "eval.metrics=[bleu4]" --out "$work/system-$count" >&2 || return
        done
        python benchmarks/scoring.py "$data" "$work"/system-{1,4}/predictions.jsonl ;;
    pointer_ablation)
        benchmarks/pointer_ablation.sh "$data" "$corpus" "$work/$1" ;;
    retrieval_fine_tuning | retrieval_dense | retrieval_bm25)
        python "benchmarks/$1.py" "$corpus" "$data" --work "$work/$1" ;;
    *)
        echo "no benchmark is called $1; there are ${every[*]}" >&2
        return 2 ;;
    esac
}

[ $# -gt 0 ] || set -- "${every[@]}"
failed=()
for name in "$@"; do
    echo "== $name"
    run "$name" || failed+=("$name")
done
[ ${#failed[@]} -eq 0 ] || { echo "failed: ${failed[*]}" >&2; exit 1; }
