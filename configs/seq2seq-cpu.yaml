# The autoregressive baseline for `genie-cpu`: the same starting model, examples and hits.
extends: genie-cpu
model:
  family: seq2seq
  pretrained: google/flan-t5-small
  seq2seq:
    frozen_layers: 5
  genie:
    pretrained: null
train:
  steps: 1000
  batch_size: 16
  learning_rate: 4.0e-4
  warmup_steps: 20
  checkpoint_every: 200
sample:
  beams: 4
  candidates: 4
  precision: auto
