"""Asks the configured model for a candidate, and commits the verdict. No transaction spans the call."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from threadkeep.domain.compaction import prompt, verdict
from threadkeep.domain.compaction.candidate import Candidate
from threadkeep.domain.compaction.prompt import Prompt
from threadkeep.domain.compaction.validator import Finding
from threadkeep.domain.errors import Code, Refusal
from threadkeep.domain.events import Draft
from threadkeep.domain.fields import JsonObject
from threadkeep.domain.jobs import Job, JobFailure
from threadkeep.domain.streams import StreamRef
from threadkeep.providers.models import ModelError
from threadkeep.services import writer
from threadkeep.services.runtime import Runtime
from threadkeep.services.views import View
from threadkeep.services.writer import Attempt
from threadkeep.store import jobs

REJECTED = "compaction.rejected"

Judge = Callable[[Candidate | Finding], Sequence[Draft]]
"""Gives the events that a proposal leads to: its results, or one rejection."""
Guard = Callable[[View], Awaitable[bool]]
"""Says, under the stream's lock, whether the plan still holds."""


async def ask(
    rt: Runtime, ref: StreamRef, job: Job, asked: Prompt, about: JsonObject, judge: Judge, holds: Guard
) -> bool:
    """One try, and one more with its findings. True if accepted, False if the plan went stale; else a `JobFailure`."""
    if rt.model is None:
        raise JobFailure("No model is configured for this worker.")
    question, rules = asked, ""
    for _ in range(2):
        failure = None
        try:
            proposal = verdict.read(await rt.model.propose(question.system, question.user, about))
        except ModelError as error:
            proposal, failure = Finding(error.rule, error.detail), error
        drafts = await asyncio.to_thread(judge, proposal)
        if not await commit(rt, ref, job, drafts, holds):
            return False
        if not drafts or drafts[0].type != REJECTED:
            return True
        if failure and failure.rule == "model_error":
            raise JobFailure(failure.detail, retry_after=failure.retry_after, final=not failure.retryable)
        findings = [Finding(**finding) for finding in drafts[0].data["findings"]]
        question, rules = prompt.with_findings(asked, findings), ", ".join(sorted({f.rule for f in findings}))
    raise JobFailure(f"The model's candidates were rejected: {rules}.")


async def commit(rt: Runtime, ref: StreamRef, job: Job, drafts: Sequence[Draft], holds: Guard) -> bool:
    """False if the plan went stale. A worker that has lost its lease commits nothing."""

    async def if_still_ours(view: View) -> Sequence[Draft]:
        if not await jobs.hold(view.connection, job):
            raise JobFailure("Another worker has taken the job over.")
        if not await holds(view):
            raise Refusal(Code.PLAN_STALE, "The stream changed under the plan.")
        return drafts

    try:
        await writer.decide(rt, ref, Attempt(), if_still_ours, by_caller=False)
    except Refusal as refusal:
        if refusal.code is not Code.PLAN_STALE:
            raise
        return False
    return True
