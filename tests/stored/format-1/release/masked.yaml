data.holdout: 0
data.path: train.csv
data.task: qa
masked.gen_length: 4
masked.steps: 2
model.dropout: 0.1
model.family: masked
model.pretrained: backbone
qa.instruction: ''
retrieval.top_k: 1
train:
  batch_size: 2
  checkpoint_every: 3
  learning_rate: 0.0001
  log_every: 1
  precision: fp32
  steps: 6
  warmup_steps: 2
