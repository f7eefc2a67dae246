# The autoregressive baseline for `e2e-cpu`: the same starting model, examples and hits.
extends: e2e-cpu
model:
  family: seq2seq
  pretrained: google/flan-t5-small
  seq2seq:
    frozen_layers: 5
  genie:
    pretrained: null
