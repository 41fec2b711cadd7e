"""Checks a candidate against what it stands for. The rules and their limits are in docs/validator.md."""

from app.domain import tokens
from app.domain.compaction.candidate import Candidate, is_error_message
from app.domain.compaction.validator.evidence import Evidence, Protected
from app.domain.compaction.validator.findings import MISSING_ITEM, Finding
from app.domain.compaction.validator.items import alterations, omissions

__all__ = ["MISSING_ITEM", "Evidence", "Finding", "Protected", "validate"]


def validate(candidate: Candidate, evidence: Evidence) -> list[Finding]:
    """Why the candidate is refused; nothing if it is accepted."""
    findings = [*omissions(candidate.items, evidence), *alterations(candidate.items, evidence)]
    if not candidate.summary.strip():
        findings.append(Finding("empty", "The summary is empty."))
    if is_error_message(candidate.summary):
        findings.append(Finding("error_message", "The summary is an error message."))
    if tokens.count(candidate.summary, candidate.next_step or "") >= evidence.allowance:
        findings.append(Finding("no_shrink", "The summary is too long."))
    return findings
