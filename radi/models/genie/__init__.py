"""The `genie` family. Its networks are in `original`, `pretrained` and `masked_lm`."""
