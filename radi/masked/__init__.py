"""Masked diffusion: backbones, unmasking strategies, SPREAD."""

from radi.masked.backbone import Backbone
from radi.masked.loading import load_backbone
from radi.masked.unmasking import unmask

__all__ = ["Backbone", "load_backbone", "unmask"]
