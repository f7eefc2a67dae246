# The paper's settings. It starts from GENIE's checkpoint:
#   radi import-genie GENIE_CHECKPOINT --encoder google-bert/bert-base-uncased --out checkpoints/genie
#   radi train radi4gcr train.init=checkpoints/genie retrieval.corpus=RACO
# Without train.init, the encoder starts from BERT and the denoiser from nothing.
retrieval:
  kind: bm25
  top_k: 10
  # Used with retrieval.kind=dpr or hybrid.
  encoder: facebook/dpr-ctx_encoder-single-nq-base
  query_encoder: facebook/dpr-question_encoder-single-nq-base
model:
  family: genie
  pretrained: google-bert/bert-base-uncased
  source_length: 320
  target_length: 32
  dropout: 0.1
  genie:
    prediction: x0
    timestep_sampler: loss-aware
train:
  steps: 120000
  batch_size: 128
  micro_batch_size: 64
  learning_rate: 5.0e-5
  warmup_steps: 7200
  ema_decay: 0.9999
  group_by_length: true
  log_every: 100
  checkpoint_every: 1000
eval:
  every: 5000
  metrics: [bleu4, rouge_l, meteor, cider, spice, coverage]
  protocol: nlg-eval
sample:
  steps: 16
  precision: auto
