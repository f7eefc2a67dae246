seed: 0
run:
  dir: pointer
data:
  path: train.jsonl
  holdout: 0
  source_column: null
  target_column: null
  sentences_only: false
  caption_files: []
  caption_examples: 0
retrieval:
  kind: bm25
  top_k: 0
  corpus: []
  fallback: []
  index: null
  include_train: true
  filter: true
  encoder: null
  query_encoder: null
  pooling: null
  query_prefix: null
  passage_prefix: null
  memory_gb: 8.0
  devices: null
  reranker: null
  select: rank
  candidates: 50
  fine_tune: false
  temperature: null
model:
  family: pointer
  pretrained: null
  source_length: 32
  target_length: 10
  dropout: 0.0
  genie:
    prediction: x0
    objective: pairs
    timestep_sampler: loss-aware
    diffusion_steps: 2000
    clamp: true
    width: 32
    heads: 2
    encoder_feed_forward: 64
    encoder_layers: 1
    decoder_layers: 1
    embedding_width: 16
  pointer:
    width: 16
    heads: 4
    feed_forward: 16
    encoder_layers: 1
    decoder_layers: 1
    pretrained_layers: false
    common_words: 300
    block_words: 3
    noise_draws: 1
train:
  steps: 250
  batch_size: 12
  micro_batch_size: null
  init: null
  learning_rate: 0.01
  warmup_steps: 5
  decay_share: 1.0
  adam_beta2: 0.999
  adam_eps: 1.0e-06
  weight_decay: 0.0
  clip: 0.0
  ema_decay: 0.99
  extra_passages: 0
  group_by_length: false
  devices: null
  nodes: null
  strategy: ddp
  precision: fp32
  gradient_checkpointing: false
  workers: null
  log_every: 500
  checkpoint_every: 500
  keep_checkpoints: 1
  export: last
eval:
  every: 0
  metrics:
  - bleu4
  - rouge_l
  - cider
  - coverage
  best_by: null
  protocol: commongen
  limit: null
  split: dev
  weights: ema
  oracle: false
sample:
  steps: 8
  candidates: 1
  sampler: ancestral
  temperature: 0.0
  exploration: 1.0
  block_words: null
  length: null
  batch_size: 128
tracking:
  wandb: disabled
  project: radi
  tensorboard: false
slurm:
  partition: null
  account: null
  minutes: 1440
  warning_seconds: 180
  gpus: true
  cpus_per_device: 4
  options: []
