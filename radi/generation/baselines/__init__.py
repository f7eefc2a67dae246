"""Systems that radi does not train: copying the top passage, and prompted language models."""
