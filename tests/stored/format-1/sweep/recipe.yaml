data:
  path: sample
  holdout: 16
retrieval:
  top_k: 2
  corpus: sample
model:
  family: genie
  source_length: 96
  target_length: 20
  genie:
    width: 32
    heads: 2
    encoder_feed_forward: 64
    encoder_layers: 1
    decoder_layers: 1
    embedding_width: 16
train:
  steps: 40
  batch_size: 8
  learning_rate: 3.0e-3
  warmup_steps: 5
  ema_decay: 0.99
  precision: fp32
  log_every: 5
  checkpoint_every: 10
eval:
  every: 20
sample:
  steps: 8
