# The autoregressive baseline of `radi4gcr-t5`, after RACo (arXiv 2210.12887): each passage is
# encoded with the concepts, and the decoder reads them all. For two A100s:
#   radi setup corpus
#   radi train raco train.devices=2
# It has not run on a GPU, so its steps and rate are estimates; watch the holdout's scores.
extends: radi4gcr-t5
model:
  family: seq2seq
  pretrained: google/flan-t5-base
  passages_apart: true
  source_length: 64
  genie:
    pretrained: null
train:
  learning_rate: 1.0e-4
  micro_batch_size: 32
sample:
  beams: 5
  candidates: 1
