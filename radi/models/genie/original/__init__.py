"""GENIE's own architecture, as in the paper: a BERT encoder and a cross-attention denoiser."""
