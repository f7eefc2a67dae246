"""Launchers and the demo."""
