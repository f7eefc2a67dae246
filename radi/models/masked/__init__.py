"""The `masked` family: backbones, unmasking strategies, SPREAD and fine-tuning."""
