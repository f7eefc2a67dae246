"""Retrieve, sample and select; load and evaluate a MODEL."""
