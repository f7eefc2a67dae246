"""Normalising, inflections, overlap and detokenising."""
