data.holdout: 0
data.path: train.jsonl
model.dropout: 0.1
model.pointer:
  decoder_layers: 1
  encoder_layers: 1
  feed_forward: 8
  heads: 2
  width: 8
model.source_length: 32
model.target_length: 10
retrieval.top_k: 1
train:
  batch_size: 2
  checkpoint_every: 3
  learning_rate: 0.0001
  log_every: 1
  precision: fp32
  steps: 6
  warmup_steps: 2
