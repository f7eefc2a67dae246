"""The run folder: lock, log, atomic writes and fingerprints."""
