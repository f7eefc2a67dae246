# The second stage of `radi4gcr-cpu`, on a teacher's outputs. Train that and `teacher-cpu` first.
extends: radi4gcr-cpu
data:
  caption_examples: 9000
train:
  init: runs/radi4gcr-cpu
  teacher: runs/teacher-cpu
  teacher_coverage: 1.0
  steps: 680
  learning_rate: 5.0e-4
  decay_share: 0.8
  passage_dropout: 0.1
