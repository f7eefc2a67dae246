"""`genie` from a masked language model, with one time for all positions."""
