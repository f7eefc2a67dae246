# The paper's ablation on `genie`, at laptop size. docs/results.md has the commands that come first.
# Each model is a short fine-tuning of the shipped one, with the hits of its own row.
recipe: genie-cpu
set:
  train.init: checkpoints/commongen-genie
  train.steps: 40
  train.batch_size: 16
  train.learning_rate: 1.0e-4
  train.warmup_steps: 4
  train.passage_dropout: 0
  data.limit: 960
  data.caption_examples: 0
  model.source_length: 384
  retrieval.top_k: 10
  retrieval.candidates: 32
  retrieval.precision: bf16
  sample.candidates: 1
  sample.precision: auto
  sample.batch_size: 32
  eval.protocol: coco
  eval.trace: 4
grid:
  # Trained for k = 10, with each seed.
  - retrieval.kind: [none, bm25]
  - {retrieval.kind: dpr, retrieval.encoder: runs/dpr}
  - {retrieval.kind: bm25, retrieval.reranker: runs/ranker}
  # One model, trained with BM25 and 3 to 15 passages, and evaluated under each retriever and k.
  - &any_k
    seed: 0
    train.fewest_passages: 3
    retrieval.top_k: 15
    at_evaluation.retrieval.kind: bm25
    at_evaluation.retrieval.top_k: [3, 5, 10, 15]
  - <<: *any_k
    at_evaluation.retrieval.kind: dpr
    at_evaluation.retrieval.encoder: runs/dpr
  - <<: *any_k
    at_evaluation.retrieval.reranker: runs/ranker
seeds: [0, 1, 2]
baseline:
  retrieval.kind: bm25
