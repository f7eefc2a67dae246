"""Masked diffusion: backbones, unmasking strategies and SPREAD."""
