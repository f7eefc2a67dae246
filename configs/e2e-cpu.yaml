# `genie` on the E2E data set, on one core. docs/data.md adapts it to your own table.
#   radi train e2e-cpu data.path=E2E
data:
  task: text
  path: e2e-dataset  # a clone of github.com/tuetschek/e2e-dataset
  holdout: 0  # E2E's training inputs are few, and its dev split is for tuning
retrieval:
  kind: bm25
  top_k: 1
model:
  family: genie
  genie:
    pretrained: google/flan-t5-small
    frozen_layers: 5
    common_tokens: 1000
train:
  steps: 450
  # The best hits nearly always have the source's own name, and a model would copy it from there.
  extra_passages: 255
  batch_size: 16
  learning_rate: 8.0e-4
  warmup_steps: 30
  decay_share: 0.6
  adam_beta2: 0.98
  adam_eps: 1.0e-8
  clip: 1.0
  ema_decay: 0.99
  group_by_length: true
  checkpoint_every: 100
eval:
  every: 0
  protocol: e2e
  metrics: [bleu4, nist, rouge_l, cider, slot_errors, exact_names]
sample:
  steps: 96
  temperature: 0.0
  exploration: 0.6
  precision: auto
