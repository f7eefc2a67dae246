# Three families on the same hits. docs/results.md has the commands that train them.
set:
  eval.limit: null
  eval.protocol: coco
  sample.candidates: 4
  sample.precision: auto
grid:
  - evaluate: [runs/seq2seq, runs/genie, runs/pointer]
  - evaluate: runs/pointer
    retrieval.reranker: runs/ranker
    retrieval.candidates: 32
    retrieval.precision: bf16
