"""Scores the chunks of a scope: BM25, then what the shape of a conversation adds to it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from threadkeep.domain.search import dates
from threadkeep.domain.search.index import NONE, Records, key_of

Scores: TypeAlias = NDArray[np.float32]
Mask: TypeAlias = NDArray[np.bool_]
Numbers: TypeAlias = NDArray[np.intp]

K1, B = 1.2, 0.3
_FROM_PREVIOUS, _FROM_NEXT, _FROM_STREAM = 0.6, 0.4, 0.2
"""An answer seldom repeats the words of its question, so a message gets shares of its neighbours' scores."""
_SPEAKER, _DATE, _LENGTH = 0.5, 0.6, 0.1
_SEMANTIC = 0.4
_FARTHEST = 0.001
"""Above zero, so that a scope with nothing near still gives its nearest."""
_SECONDS_A_YEAR = 31_556_952


@dataclass(frozen=True)
class SearchScope:
    """The chunks of one or more indexes as one array, in which `slot` and `previous` are renumbered to match."""

    chunks: Records
    members: Mask
    """The live chunks of the streams that are searched. The statistics of BM25 are theirs."""


def lexical(scope: SearchScope, postings: Mapping[int, tuple[Numbers, NDArray[np.uint8]]]) -> Scores:
    """`postings` has, for each term of the query, the chunks that hold it and how often. The best score is 1."""
    lengths, total = scope.chunks["length"], int(scope.members.sum())
    scores = np.zeros(len(scope.chunks), np.float32)
    if not total:
        return scores
    average = max(float(lengths[scope.members].mean()), 1.0)
    speakers = _speakers(scope, list(postings))
    for term, (numbers, counts) in postings.items():
        inside = scope.members[numbers]
        numbers, frequency = numbers[inside], counts[inside].astype(np.float32)
        rarity = math.log(1 + (total - len(numbers) + 0.5) / (len(numbers) + 0.5))
        # People mostly use a name to address its bearer, which says little about them.
        weight = 0.1 if key_of(term) in speakers else 1
        scores[numbers] += weight * rarity * frequency / (frequency + K1 * (1 - B + B * lengths[numbers] / average))
    return _normalised(scores)


def semantic(scope: SearchScope, cosines: Scores, own: Scores) -> Scores | None:
    """How far each chunk stands out from the scope's average, since each model has its own range of cosines.

    A chunk that has no vector yet, and so a NaN, keeps its `own` score: being new must not count against it.
    """
    known = scope.members & ~np.isnan(cosines)
    if not known.any():
        return None
    above = np.where(known, np.maximum(cosines - cosines[known].mean(), 0), 0)
    return np.where(known, np.maximum(_normalised(above), _FARTHEST), own)


def rank(scope: SearchScope, query: str, terms: Sequence[int], own: Scores, semantic: Scores | None = None) -> Scores:
    """Zero for a chunk that has nothing to do with the query. `semantic` runs from 0 to 1, as `own` does."""
    chunks = scope.chunks
    if semantic is not None:
        own = (1 - _SEMANTIC) * own + _SEMANTIC * semantic * scope.members
    scores = own.copy()
    previous = chunks["previous"]
    linked = np.flatnonzero(previous != NONE)
    for distance in (1.0, 0.4):
        before = previous[linked] if distance == 1 else previous[previous[linked]]
        linked, before = linked[before != NONE], before[before != NONE]
        scores[linked] += distance * _FROM_PREVIOUS * own[before]
        scores[before] += distance * _FROM_NEXT * own[linked]

    dated = in_named_period(scope, query)
    related = np.flatnonzero(((scores > 0) | dated) & scope.members)
    slots, matching = chunks["slot"], np.flatnonzero(own)
    best = np.zeros(int(slots.max(initial=0)) + 1, np.float32)
    np.maximum.at(best, slots[matching], own[matching])
    # A message of a few words is seldom the one that is sought. Past a few sentences, length says nothing.
    substance = np.log1p(np.minimum(chunks["length"][related], 60)) / math.log1p(60)
    ranked = np.zeros_like(scores)
    ranked[related] = (
        scores[related]
        + _FROM_STREAM * best[slots[related]]
        + _SPEAKER * np.isin(chunks["speaker"][related], _speakers(scope, terms))
        + _DATE * dated[related]
        + _LENGTH * substance
    )
    return ranked


def best_first(scope: SearchScope, scores: Scores, wanted: Mask, limit: int) -> list[int]:
    """The best chunk of each of the best events. Of equals, the newer comes first."""
    candidates = np.flatnonzero(wanted & (scores > 0))[::-1]
    chosen: dict[tuple[int, int], int] = {}
    for most in (limit * 4, len(candidates)):
        top = candidates
        if most < len(candidates):
            top = candidates[scores[candidates] >= np.partition(scores[candidates], -most)[-most]]
        for number in top[np.argsort(-scores[top], kind="stable")]:
            chosen.setdefault((int(scope.chunks["slot"][number]), int(scope.chunks["seq"][number])), int(number))
            if len(chosen) == limit:
                return list(chosen.values())
    return list(chosen.values())


def _normalised(scores: Scores) -> Scores:
    best = scores.max(initial=0)
    return scores / best if best else scores


def _speakers(scope: SearchScope, terms: Sequence[int]) -> list[int]:
    """The speakers that the query names."""
    speakers = scope.chunks["speaker"][scope.members]
    return [key for key in map(key_of, terms) if (speakers == key).any()]


def in_named_period(scope: SearchScope, query: str) -> Mask:
    dated = np.zeros(len(scope.chunks), np.bool_)
    if not dates.may_name_one(query):
        return dated
    times = scope.chunks["time"] // 1_000_000
    if len(searched := times[scope.members]):
        first, last = (1970 + int(time) // _SECONDS_A_YEAR for time in (searched.min(), searched.max()))
        for start, end in dates.periods(query, range(first - 1, last + 2)):
            dated |= (times >= start) & (times < end)
    return dated
