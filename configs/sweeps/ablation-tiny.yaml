# A whole sweep and its report in under a minute, without a download. The scores mean nothing.
recipe: tiny
set:
  train.steps: 10
  eval.every: 0
  eval.metrics: [bleu4, rouge_l, cider]
grid:
  - retrieval.kind: none
  - retrieval.kind: bm25
    retrieval.top_k: [1, 2, 3, 4]
  - evaluate: copy
    retrieval.kind: bm25
    retrieval.top_k: 1
baseline:
  retrieval.kind: none
