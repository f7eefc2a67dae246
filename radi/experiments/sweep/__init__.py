"""Sweeps: a grid of settings becomes cells, and unfinished cells become jobs."""
