# GENIE's continuous paragraph denoise, on plain text:
#   radi train pretrain data.path=TEXT_FILE_OR_FOLDER
# Fine-tune the result with train.init=runs/pretrain.
data:
  path: sample
  holdout: 0
retrieval:
  kind: none
model:
  family: genie
  pretrained: google-bert/bert-base-uncased
  source_length: 512
  target_length: 154
  dropout: 0.1
  genie:
    objective: paragraph-denoise
    timestep_sampler: uniform
train:
  steps: 5000000
  batch_size: 4096
  micro_batch_size: 64
  learning_rate: 1.0e-4
  warmup_steps: 300000
  log_every: 100
  checkpoint_every: 1000
eval:
  every: 0
sample:
  steps: 50
