"""Token counts, in `o200k_base`."""

import toktok

_ENCODING = "o200k_base"


def count(*texts: str) -> int:
    """The tokens of all the texts, each counted alone."""
    try:
        return sum(toktok.batch_count(texts, _ENCODING, threads=1))
    except UnicodeEncodeError:
        return count(*map(well_formed, texts))


def well_formed(text: str) -> str:
    """The text with each lone surrogate replaced, for code that needs UTF-8."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
