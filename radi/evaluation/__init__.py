"""Metrics, protocols, significance and the leakage audit."""
