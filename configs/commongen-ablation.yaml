# What the cells of the sweep `ablation-cpu` share: a short run of commongen-cpu, with room for 15 passages.
extends: commongen-cpu
data:
  caption_examples: 20000
retrieval:
  precision: bf16
model:
  source_length: 320
train:
  steps: 250
  extra_passages: 0
  checkpoint_every: 50
eval:
  every: 125
  protocol: coco
sample:
  candidates: 4
