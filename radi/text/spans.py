"""Where a text holds an answer."""


def spans_of(answer: str, text: str) -> list[tuple[int, int]]:
    """Where `text` has the answer as whole words."""
    positions, start = [], text.find(answer)
    while start >= 0:
        end = start + len(answer)
        if not (text[:start][-1:].isalnum() or text[end : end + 1].isalnum()):
            positions.append((start, end))
        start = text.find(answer, start + 1)
    return positions
