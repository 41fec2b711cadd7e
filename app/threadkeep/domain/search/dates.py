"""The dates that a query names: in ISO form, or with an English month."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_MONTH = "|".join(f"{name}|{name[:3]}" for name in _MONTHS)
_DAY = r"(\d{1,2})(?:st|nd|rd|th)?"
_WRITTEN = re.compile(rf"\b(?:{_DAY} (?:of )?)?({_MONTH})\b\.?(?: {_DAY}\b)?(?:,? ?(\d{{4}})\b)?", re.IGNORECASE)
_ISO = re.compile(r"\b(\d{4})-(\d\d)(?:-(\d\d))?\b")

# People tell of a day's events in the days after it, and of their plans shortly before.
_BEFORE, _AFTER = timedelta(days=1), timedelta(days=7)


def may_name_one(query: str) -> bool:
    return bool(_WRITTEN.search(query) or _ISO.search(query))


def periods(query: str, years: range) -> Iterator[tuple[float, float]]:
    """As Unix times. A date without a year is taken in each of `years`."""
    named = [(year, int(month), day) for year, month, day in _ISO.findall(query)]
    for day_before, month, day_after, year in _WRITTEN.findall(query):
        # Alone, "may", "march" and "Jan" are more often something else than a month.
        if day_before or day_after or year or (month.istitle() and len(month) > 3):
            named.append(
                (year, [name[:3] for name in _MONTHS].index(month[:3].casefold()) + 1, day_before or day_after)
            )
    for year, month, day in named[:8]:
        for each in [int(year)] if year else years[-20:]:
            with suppress(ValueError, OverflowError):
                start = datetime(each, month, int(day or 1), tzinfo=UTC)
                end = start + timedelta(days=1) if day else (start + timedelta(days=31)).replace(day=1)
                yield (start - _BEFORE).timestamp(), (end + _AFTER).timestamp()
