# The paper's model from Flan-T5-small, on a laptop. Its corpus comes from `radi setup corpus`.
data:
  holdout: 400
  sentences_only: true
  caption_files: [flickr30k, comve]
  caption_examples: 25000
retrieval:
  kind: bm25
  top_k: 6
  corpus: [open]
  include_train: false
model:
  family: genie
  source_length: 256
  target_length: 30
  genie:
    pretrained: google/flan-t5-small
    frozen_layers: 5
train:
  steps: 1800
  batch_size: 32
  learning_rate: 6.0e-4
  warmup_steps: 50
  decay_share: 0.6
  adam_beta2: 0.98
  adam_eps: 1.0e-8
  clip: 1.0
  ema_decay: 0.99
  passage_dropout: 0.35
  group_by_length: true
  checkpoint_every: 100
eval:
  every: 0
sample:
  steps: 32
  wave: 3
  candidates: 16
  temperature: 0.0
  exploration: 0.6
