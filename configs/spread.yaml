# The SPREAD paper's settings, for LLaDA or Dream. The method needs no training:
#   radi evaluate GSAI-ML/LLaDA-8B-Instruct data.path=QUESTIONS masked.strategy=spread
# To fine-tune LoRA adapters:
#   radi train spread data.train_path=TRAINING_QUESTIONS data.path=QUESTIONS
# The paper retrieves with NV-Embed-v2, which is non-commercial and so not the default.
data:
  task: qa
  path: sample
  holdout: 100
retrieval:
  kind: bm25
  top_k: 5
  chunk_characters: 2000
model:
  family: masked
  pretrained: GSAI-ML/LLaDA-8B-Instruct
masked:
  strategy: spread
  gen_length: 512
  steps: 128
  temperature: 0.1
  batch_size: 1  # the paper times single answers
  tuning:
    lora_rank: 16
train:
  steps: 1000
  batch_size: 32
  micro_batch_size: 1
  learning_rate: 1.0e-4
  warmup_steps: 50
  clip: 1.0
  ema_decay: 0.99
  gradient_checkpointing: true
  checkpoint_every: 100
