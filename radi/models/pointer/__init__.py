"""Continuous diffusion over fixed word codes, with a categorical loss and copying."""
