seed: 0
run:
  dir: dpr
data:
  path: train.jsonl
  train_path: null
  task: sentences
  holdout: 0
  limit: null
  source_column: null
  target_column: null
  sentences_only: false
  caption_files: []
  caption_examples: 0
retrieval:
  kind: bm25
  top_k: 1
  corpus: []
  chunk_characters: null
  fallback: []
  index: null
  include_train: true
  filter: true
  encoder: backbone
  query_encoder: null
  pooling: mean
  query_prefix: null
  passage_prefix: null
  precision: null
  memory_gb: 8.0
  devices: null
  reranker: null
  select: rank
  candidates: 50
  fine_tune: true
  temperature: null
model:
  family: pointer
  pretrained: null
  source_length: 320
  passages_apart: false
  target_length: 32
  verbatim: false
  dropout: 0.1
  genie:
    pretrained: null
    frozen_layers: 0
    common_tokens: 2000
    prediction: x0
    objective: pairs
    timestep_sampler: loss-aware
    diffusion_steps: 2000
    noise_draws: 1
    clamp: true
    width: 768
    heads: 12
    encoder_feed_forward: 3072
    encoder_layers: 6
    decoder_layers: 6
    embedding_width: 128
  pointer:
    width: 256
    heads: 4
    feed_forward: 768
    encoder_layers: 1
    decoder_layers: 3
    pretrained_layers: false
    common_words: 300
    block_words: 3
    noise_draws: 1
  seq2seq:
    frozen_layers: 0
  ranker:
    metric: cider
train:
  steps: 6
  batch_size: 2
  micro_batch_size: null
  init: null
  teacher: null
  learning_rate: 0.0001
  warmup_steps: 2
  decay_share: 1.0
  adam_beta2: 0.999
  adam_eps: 1.0e-06
  weight_decay: 0.0
  clip: 0.0
  ema_decay: 0.9999
  extra_passages: 0
  fewest_passages: null
  passage_dropout: 0.0
  group_by_length: false
  accelerator: auto
  devices: null
  nodes: null
  strategy: ddp
  precision: fp32
  gradient_checkpointing: false
  compile: false
  workers: null
  log_every: 1
  checkpoint_every: 3
  keep_checkpoints: 2
  export: last
eval:
  every: 1000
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
  devices: 1
  trace: 12
sample:
  steps: 16
  candidates: 1
  extra_word_penalty: 0.0
  beams: 4
  sampler: ancestral
  temperature: 1.0
  exploration: 1.0
  wave: 3
  clamp: null
  block_words: null
  length: null
  batch_size: 128
  precision: fp32
  compile: false
masked:
  strategy: spread
  gen_length: 32
  min_length: 0
  steps: 16
  block_length: null
  temperature: 0.0
  top_p: null
  top_k: null
  blend: 0.0
  shift_states: true
  threshold: null
  prefix_cache: false
  batch_size: 8
  precision: auto
  context_length: null
  tuning:
    lora_rank: 0
    lora_alpha: 16.0
    freeze_embeddings: false
    mask_skew: 1.0
    excerpt_share: 0.0
    excerpt_words: 24
qa:
  instruction: Answer the question briefly, from the passages.
  long_answer_words: null
  drift_encoder: sentence-transformers/all-MiniLM-L6-v2
llm:
  shots: 2
  instruction: null
  max_new_tokens: 48
  temperature: 0.0
  context: null
  batch_size: 16
  precision: auto
  base_url: null
  concurrency: 8
  retries: 6
  timeout: 60.0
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
