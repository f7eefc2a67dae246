# Fine-tunes a dense retriever as RACo does: concepts are the query and a reference is the positive.
#   radi train dpr data.path=COMMONGEN retrieval.corpus=CORPUS
#   radi train commongen-cpu retrieval.kind=dpr retrieval.encoder=runs/dpr ...
# To start from the paper's pair of encoders, add:
#   retrieval.encoder=facebook/dpr-ctx_encoder-single-nq-base
#   retrieval.query_encoder=facebook/dpr-question_encoder-single-nq-base train.learning_rate=2e-5
model:
  family: dpr
retrieval:
  kind: bm25  # finds the hard negatives
  top_k: 1  # hard negatives an example, drawn from the top 1 + train.extra_passages
train:
  steps: 2000
  batch_size: 64
  extra_passages: 19
  learning_rate: 5.0e-5
  warmup_steps: 30
  clip: 2.0
