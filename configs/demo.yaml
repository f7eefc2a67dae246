# commongen-cpu, cut down to a few minutes.
extends: commongen-cpu
data:
  holdout: 40
  caption_examples: 0
retrieval:
  top_k: 4
train:
  steps: 300
  warmup_steps: 30
  checkpoint_every: 100
eval:
  every: 150
  limit: 100
