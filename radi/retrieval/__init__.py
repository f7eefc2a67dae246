"""Retrievers, the hit cache and the leak filter."""
