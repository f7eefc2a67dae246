"""The families that order passages, and write nothing."""
