# SPREAD on answers of several sentences: ModernBERT with LoRA learns to quote the evidence.
#   radi train spread-long data.train_path=SQUADSHIFTS/new_wiki_v1.0.json.gz data.path=XQUAD
data:
  task: qa
  path: sample
  holdout: 30
retrieval:
  kind: bm25
  top_k: 1
  chunk_characters: 700
model:
  family: masked
  pretrained: answerdotai/ModernBERT-base
  dropout: 0.0
qa:
  instruction: ""  # a fine-tuned encoder gains nothing from one
  long_answer_words: 38  # with two full stops, 40 tokens or more
masked:
  strategy: spread
  gen_length: 64
  steps: 8
  min_length: 56  # about the median reference; without it, many answers end after one sentence
  batch_size: 4
  precision: bf16
  tuning:
    lora_rank: 16
    lora_alpha: 32
    mask_skew: 3.0
    excerpt_share: 0.5
    excerpt_words: 64
train:
  steps: 400
  batch_size: 4
  learning_rate: 1.0e-3
  warmup_steps: 15
  decay_share: 0.5
  adam_beta2: 0.98
  clip: 1.0
  ema_decay: 0.9
  group_by_length: true
  checkpoint_every: 100
eval:
  every: 400
