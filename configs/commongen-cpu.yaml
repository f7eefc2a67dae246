# The pointer model: real results on a laptop.
data:
  sentences_only: true
  caption_files: [flickr30k, coco, snli, activitynet]
  caption_examples: 60000
retrieval:
  kind: bm25
  top_k: 6
model:
  family: pointer
  pretrained: sentence-transformers/all-MiniLM-L6-v2
  source_length: 160
  target_length: 32
train:
  steps: 1700
  batch_size: 32
  learning_rate: 1.0e-3
  warmup_steps: 100
  decay_share: 0.5
  adam_beta2: 0.98
  adam_eps: 1.0e-8
  weight_decay: 0.01
  clip: 1.0
  ema_decay: 0.99
  extra_passages: 2
  group_by_length: true
  checkpoint_every: 200
eval:
  every: 850
sample:
  steps: 3
  candidates: 16
  block_words: 2
  temperature: 0.0
