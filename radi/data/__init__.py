"""Files and hub data sets, read into plain records."""
