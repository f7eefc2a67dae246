# The paper's experiment from RoBERTa-large, with one time for all positions, for two A100s:
#   radi setup corpus
#   radi train radi4gcr-roberta train.devices=2
# It has not run on a GPU, so its steps and rate are estimates; watch the holdout's scores.
extends: radi4gcr-cpu
data:
  holdout: 800
  caption_examples: 80000
retrieval:
  top_k: 10
  # Used with retrieval.kind=dpr or hybrid.
  encoder: facebook/dpr-ctx_encoder-single-nq-base
  query_encoder: facebook/dpr-question_encoder-single-nq-base
model:
  source_length: 320
  target_length: 32
  dropout: 0.1
  genie:
    pretrained: FacebookAI/roberta-large
    lora_rank: 64
    common_tokens: 8000
    noise_draws: 4
train:
  steps: 10000
  batch_size: 128
  micro_batch_size: 64
  learning_rate: 2.0e-4
  warmup_steps: 300
  ema_decay: 0.999
  log_every: 100
  checkpoint_every: 1000
eval:
  every: 1000
  metrics: [bleu4, rouge_l, meteor, cider, spice, coverage]
  protocol: nlg-eval
