"""What the examples are: how they are read, retrieved for, prompted, recorded and scored."""
