"""Fine-tuning a masked diffusion backbone on questions, passages and answers."""
