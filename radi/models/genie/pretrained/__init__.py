"""`genie` started from a pre-trained encoder-decoder: T5, Flan-T5 or BART."""
