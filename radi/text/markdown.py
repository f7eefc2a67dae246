"""Users' text in a model card."""


def code_span(value: object) -> str:
    """So that a file's name stays text."""
    return "`" + " ".join(str(value).replace("`", "'").split()) + "`"
