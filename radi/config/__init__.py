"""The typed schema, recipes and key=value overrides."""
