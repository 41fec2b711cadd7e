"""Validates a candidate and records the verdict. It is the same for every compactor."""

from collections.abc import Sequence

from threadkeep.domain import tokens
from threadkeep.domain.compaction.candidate import Candidate, UnreadableReply, parse_reply
from threadkeep.domain.compaction.plan import CompactionInput
from threadkeep.domain.compaction.validator import Finding, validate
from threadkeep.domain.event_types.compactions import COMPACTION_ACCEPTED, COMPACTION_REJECTED
from threadkeep.domain.events import CRITICAL, Draft


def read(reply: str) -> Candidate | Finding:
    try:
        return parse_reply(reply)
    except UnreadableReply as error:
        return Finding(error.rule, error.detail)


def verdict(brief: CompactionInput, compactor: str, proposal: Candidate | Finding) -> Draft:
    """The event to append. A rejection moves nothing forward, so the same candidate fails again."""
    if isinstance(proposal, Finding):
        return _rejection(brief, compactor, [proposal], [])
    if findings := validate(proposal, brief.evidence):
        listed = {item.seq for item in proposal.items}
        return _rejection(brief, compactor, findings, [item.seq for item in brief.protected if item.seq not in listed])
    originals = brief.evidence.protected
    reworded = [
        {"seq": item.seq, "text": item.text}
        for item in proposal.items
        if item.seq <= brief.plan.through_seq
        and item.text
        and originals[item.seq].importance < CRITICAL
        and item.text != originals[item.seq].text
    ]
    return _draft(
        COMPACTION_ACCEPTED.name,
        brief,
        compactor,
        summary=proposal.summary,
        next_step=proposal.next_step or None,
        reworded=reworded,
        range_tokens=brief.range_tokens,
        tokens_after=tokens.count(proposal.summary, proposal.next_step or "") + brief.item_tokens,
    )


def _rejection(brief: CompactionInput, compactor: str, findings: Sequence[Finding], missing: list[int]) -> Draft:
    listed = [{"rule": finding.rule, "seq": finding.seq, "detail": finding.detail} for finding in findings]
    return _draft(COMPACTION_REJECTED.name, brief, compactor, findings=listed, missing_items=missing)


def _draft(type_: str, brief: CompactionInput, compactor: str, **data: object) -> Draft:
    plan = brief.plan
    common = {"from_seq": plan.from_seq, "through_seq": plan.through_seq, "tokens_before": brief.tokens_before}
    # A summary builds on those before it, so its source is everything through its range.
    return Draft(type_, {"compactor": compactor, **common, **data}, source=(1, plan.through_seq))
