# radi sweep examples/plugin/sweep.yaml run.dir=runs/plugin
recipe: tiny
set:
  eval.metrics: [rouge_l, novelty]
  eval.novelty.order: 1
grid:
  retrieval.kind: [bm25, overlap]
