# The cells of `ablation` at laptop size, beside two baselines on the same hits:
#   radi sweep ablation-cpu retrieval.corpus=my_corpus/
recipe: commongen-cpu
set:
  data.caption_examples: 20000
  model.source_length: 320
  train.steps: 200
  train.extra_passages: 0
  train.checkpoint_every: 50
  eval.every: 0
  eval.protocol: coco
  sample.candidates: 4
grid:
  - retrieval.kind: none
  - retrieval.kind: [bm25, dpr]
    retrieval.top_k: [3, 5, 10, 15]
  - evaluate: [copy, "llm:google/flan-t5-base"]
    retrieval.kind: bm25
    retrieval.top_k: 10
baseline:
  retrieval.kind: none
