# The teacher of `radi4gcr-distilled`: Flan-T5-base, briefly fine-tuned on a laptop.
extends: seq2seq-cpu
data:
  caption_examples: 12000
  limit: 4000
retrieval:
  top_k: 3
model:
  pretrained: google/flan-t5-base
  seq2seq:
    frozen_layers: 8
train:
  steps: 125
  batch_size: 32
  warmup_steps: 10
  ema_decay: 0
  passage_dropout: 0
sample:
  beams: 2
  candidates: 2
  extra_word_penalty: 0.15
