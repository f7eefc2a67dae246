"""`radi doctor --gpu`: radi's main paths on this machine's GPUs, without a network."""
