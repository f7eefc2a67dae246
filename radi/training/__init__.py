"""Training on Lightning. `run.py` drives it, and `module.py` holds the step."""
