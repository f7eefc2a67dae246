"""What the families that diffuse embeddings share: `genie` and `pointer`."""
