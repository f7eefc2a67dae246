data.holdout: 0
data.path: train.jsonl
model.dropout: 0.1
retrieval:
  encoder: backbone
  fine_tune: true
  pooling: mean
  top_k: 1
train:
  batch_size: 2
  checkpoint_every: 3
  learning_rate: 0.0001
  log_every: 1
  precision: fp32
  steps: 6
  warmup_steps: 2
