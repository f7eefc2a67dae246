"""Words, their inflections, templates, and copies of references."""
