"""Masked diffusion: backbones, unmasking strategies, SPREAD."""

from radi.models.masked.backbone import Backbone
from radi.models.masked.loader import load_backbone
from radi.models.masked.sampler import unmask

__all__ = ["Backbone", "load_backbone", "unmask"]
