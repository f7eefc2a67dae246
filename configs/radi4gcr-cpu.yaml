# The paper's method from RoBERTa, on a laptop: one time for all positions.
# Its corpus comes from `radi setup corpus`.
data:
  holdout: 400
  sentences_only: true
  caption_files: [flickr30k, comve]
  caption_examples: 42000
retrieval:
  kind: bm25
  top_k: 3
  corpus: [open]
  include_train: false
model:
  family: genie
  source_length: 256
  target_length: 30
  genie:
    pretrained: FacebookAI/roberta-base
    lora_rank: 16
    noise_draws: 2
    draft_share: 0.25
    evidence_weight: 0.2
    clamp: false
train:
  steps: 1700
  batch_size: 32
  learning_rate: 7.0e-4
  warmup_steps: 30
  decay_share: 0.5
  adam_beta2: 0.98
  adam_eps: 1.0e-8
  clip: 1.0
  ema_decay: 0.99
  fewest_passages: 1
  passage_dropout: 0.2
  checkpoint_every: 150
eval:
  every: 0
sample:
  steps: 10
  sampler: fresh-noise
  candidates: 8
  temperature: 0.0
  exploration: 0.3
  coverage_weight: 2.0
  precision: auto
