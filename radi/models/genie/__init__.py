"""The paper's model: GENIE's BERT encoder and cross-attention denoiser."""
