"""What happens after an optimiser step: logging, saving and evaluating."""
