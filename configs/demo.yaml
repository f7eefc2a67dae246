# genie-cpu, cut down to a few minutes. It searches the training sentences, so it needs no corpus.
extends: genie-cpu
data:
  holdout: 0
  caption_files: []
  caption_examples: 0
  limit: 2000
retrieval:
  top_k: 3
  corpus: []
  include_train: true
train:
  steps: 100
  batch_size: 16
  warmup_steps: 10
  ema_decay: 0.9
  passage_dropout: 0
  checkpoint_every: 50
eval:
  limit: 50
sample:
  candidates: 4
  extra_word_penalty: 0.15
