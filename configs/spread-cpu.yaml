# The SPREAD study at laptop size: DistilBERT learns to fill a short canvas with the answer.
#   radi train spread-cpu data.train_path=SQUADSHIFTS data.path=XQUAD
data:
  task: qa
  path: sample
  holdout: 100
retrieval:
  kind: bm25
  top_k: 2
  chunk_characters: 400
model:
  family: masked
  pretrained: distilbert/distilbert-base-uncased
qa:
  instruction: ""  # a fine-tuned encoder gains nothing from one
masked:
  strategy: spread
  gen_length: 8
  steps: 4
  batch_size: 16
  precision: bf16
  tuning:
    freeze_embeddings: true
    mask_skew: 3.0
    excerpt_share: 0.75
train:
  steps: 560
  batch_size: 16
  learning_rate: 1.5e-4
  warmup_steps: 30
  decay_share: 0.5
  adam_beta2: 0.98
  clip: 1.0
  ema_decay: 0.95
  group_by_length: true
  checkpoint_every: 140
eval:
  every: 560
