"""The model families, and how they are saved and loaded."""
