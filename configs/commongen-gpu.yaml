# The pointer model at the paper's size. Encoder and denoiser both start from BERT's first six layers.
# Its settings are untuned: it has run only for a few steps on a CPU.
extends: commongen-cpu
retrieval:
  top_k: 10
model:
  pretrained: google-bert/bert-base-uncased
  source_length: 320
  dropout: 0.1
  pointer:
    pretrained_layers: true
    width: 768
    heads: 12
    feed_forward: 3072
    encoder_layers: 6
    decoder_layers: 6
    common_words: 4000
    noise_draws: 2
train:
  steps: 20000
  batch_size: 128
  micro_batch_size: 64
  learning_rate: 1.0e-4
  warmup_steps: 1000
  ema_decay: 0.999
  log_every: 100
  checkpoint_every: 1000
eval:
  every: 2000
sample:
  batch_size: 1024
  precision: auto
