#!/usr/bin/env bash
# From Pyserini's hits to a paper's table, and a model to hand on. docs/tutorial.md explains each step.
#
#   examples/ablation/run.sh RECIPE DATA CORPUS OUT [key=value ...]
#
# CORPUS is a file or a folder, and the keys are for training. It needs the extras `dense` and
# `lucene`, and pdflatex for the table's PDF. Run again, it goes on where it stopped.
set -euo pipefail
[[ $# -ge 4 ]] || { sed -n '4s/^# */usage: /p' "$0" >&2; exit 2; }
recipe=$1 data=$2 out=$(realpath -m "$4") here=$(dirname "$(realpath "$0")")
mkdir -p "$out/corpus"
cp -R "$3" "$out/corpus/"  # A copy, as the last step deletes it.
shift 4
corpus=("retrieval.corpus=$out/corpus" retrieval.include_train=false)
hits=retrieval.hits=$out/pyserini.trec

radi queries train dev --recipe "$recipe" "data.path=$data" "${corpus[@]}" "$@" >"$out/queries.tsv"
radi index "$out/corpus" --kind lucene --out "$out/index"
if [[ ! -e $out/pyserini.trec ]]; then
    # Pyserini does not start without a key for OpenAI, which it never uses here.
    OPENAI_API_KEY=unused python -m pyserini.search.lucene --index "$out/index/lucene" \
        --topics "$out/queries.tsv" --output "$out/partial.trec" --bm25 --hits 30 >&2
    mv "$out/partial.trec" "$out/pyserini.trec"
fi

radi train "$recipe" "run.dir=$out/run" "data.path=$data" "${corpus[@]}" retrieval.kind=file "$hits" \
    train.keep_checkpoints=all train.export=best "$@"
radi evaluate "$out/run" --checkpoints all
radi report "$out/run"

radi sweep "$here/sweep.yaml" "evaluate=$out/run" "run.dir=$out/sweep" >/dev/null
radi report "$out/sweep" --rows retrieval.kind --columns retrieval.top_k --metrics bleu4 --out "$out/table"
if command -v pdflatex >/dev/null; then
    cp "$here/paper.tex" "$out/table/"
    (cd "$out/table" && pdflatex -halt-on-error -interaction=batchmode paper.tex >&2)
else
    echo "There is no pdflatex, so $out/table/table.tex is not compiled." >&2
fi

# BM25, since a file of hits answers only the queries that it has.
radi export "$out/run" --with-corpus --out "$out/model" retrieval.kind=bm25 "retrieval.hits=[]"
printf '%s\n' "dog frisbee catch throw" "chef onion knife chop" "child beach sand build" >"$out/inputs.txt"
radi generate "$out/run" --input "$out/inputs.txt" retrieval.kind=bm25 >"$out/before.txt"
rm -r "$out/corpus"
home=$(mktemp -d)
trap 'rm -rf "$home"' EXIT
env -u RADI_CACHE -u XDG_CACHE_HOME -u HF_HOME "HOME=$home" \
    radi generate "$out/model" --input "$out/inputs.txt" | tee "$out/after.txt"
cmp "$out/before.txt" "$out/after.txt"
