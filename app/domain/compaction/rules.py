"""The rule-based compactor. It extracts and never rewrites, so it needs no model."""

from app.domain import quoting, tokens
from app.domain.compaction.candidate import Candidate, CandidateItem
from app.domain.compaction.plan import Brief
from app.domain.formats import content

_LONGEST = 2_000
_SHORTEST_EXTRACT = 240


def summary_tokens(brief: Brief, window_tokens: int) -> int:
    """What a summary should aim for: what the last one had, and a quarter of what is new."""
    earlier = tokens.count(brief.previous.text)
    return min(_LONGEST, max(window_tokens // 12, 200), earlier + (brief.evidence.allowance - earlier) // 4)


def propose(brief: Brief, window_tokens: int) -> Candidate:
    allowance, task = summary_tokens(brief, window_tokens), brief.task
    sections = []
    if task:
        sections.append(_extract("Task:", content.prose(task.data["message"]), allowance // 4))
    if brief.previous.written:
        sections.append(_extract("Earlier summary:", brief.previous.written, allowance * 3 // 5))
    text, _ = brief.digest.render(allowance - tokens.count(*sections), task=task.seq if task else None)
    items = tuple(CandidateItem(item.seq) for item in brief.protected)
    return Candidate("\n".join(filter(None, (*sections, text))), brief.previous.next_step, items)


def _extract(label: str, text: str, allowance: int) -> str:
    characters = allowance * 5
    while True:
        extract = f"{label}\n> {' '.join(quoting.shortened(text, max(characters, _SHORTEST_EXTRACT)).split())}"
        if characters <= _SHORTEST_EXTRACT or tokens.count(extract) <= allowance:
            return extract
        characters = characters * 4 // 5
