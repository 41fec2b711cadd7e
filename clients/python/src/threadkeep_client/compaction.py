"""Compaction with the caller's model: get a plan, ask the model, send its candidate."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from threadkeep_client.errors import CompactionRejected, Conflict
from threadkeep_client.flows import Flow
from threadkeep_client.routes import Routes


@dataclass(frozen=True)
class Prompt:
    system: str
    user: str
    schema: dict[str, Any]
    """The JSON Schema of a candidate, for structured output."""

    @property
    def messages(self) -> list[Any]:
        """Both texts, as OpenAI's APIs take them."""
        return [{"role": "system", "content": self.system}, {"role": "user", "content": self.user}]


Reply = str | Mapping[str, Any] | None
"""The model's raw text, or the candidate itself."""
Model = Callable[[Prompt], Reply | Awaitable[Reply]]


def next_chunk(thread: Routes, model: Model, attempts: int, **sizes: int | None) -> Flow[dict[str, Any]]:
    """The result of compacting the oldest range that is due."""
    findings: list[dict[str, Any]] = []
    while True:
        plan = yield from thread.get("/compaction-plan", **sizes)
        if plan["plan"] is None:
            return {"outcome": "nothing_to_do"}
        reply = yield model(
            _with_findings(Prompt(plan["prompt"]["system"], plan["prompt"]["user"], plan["schema"]), findings)
        )
        proposal: dict[str, Any] = (
            {"candidate_text": reply or ""} if isinstance(reply, str | None) else {"candidate": reply}
        )
        attempts -= 1
        try:
            return (yield from thread.send("POST", "/compactions", plan=plan["plan"], **proposal))
        except (CompactionRejected, Conflict) as error:
            if attempts < 1:
                raise
            findings = error.findings if isinstance(error, CompactionRejected) else []


def _with_findings(prompt: Prompt, findings: list[dict[str, Any]]) -> Prompt:
    if not findings:
        return prompt
    faults = "".join(f"\n- {' '.join(finding['detail'].split())}" for finding in findings)
    return replace(prompt, user=f"{prompt.user}\n\nYour last answer was rejected. Answer again, and mend this:{faults}")
