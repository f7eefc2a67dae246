# Trains a cross-encoder to order hits as CIDEr does, after DKMR² (arXiv 2210.11708).
#   radi train ranker data.path=COMMONGEN
#   radi evaluate MODEL retrieval.reranker=runs/ranker
data:
  holdout: 400
  sentences_only: true
retrieval:
  kind: bm25
  top_k: 8  # the length of a list, drawn from the top 8 + train.extra_passages
  corpus: [open]
model:
  family: ranker
  pretrained: cross-encoder/ms-marco-MiniLM-L6-v2
train:
  steps: 360
  batch_size: 16
  extra_passages: 24
  learning_rate: 1.0e-4
  warmup_steps: 30
  clip: 1.0
eval:
  every: 180
