"""The Lightning module, data module and callbacks."""
