# radi sweep examples/diffusion/sweep.yaml run.dir=runs/samplers
set:
  sample.candidates: 1
  sample.temperature: 0.3
grid:
  - evaluate: checkpoints/commongen-radi4gcr
    sample.sampler: [fresh-noise, ddim, noisy-ddim]
  - evaluate: checkpoints/commongen-radi4gcr
    sample.guidance: [[grounded]]
