"""`threadkeep state`."""

from typing import Annotated

import typer

from threadkeep.cli import remote, retries
from threadkeep.cli.output import entry, note, report, show, show_json
from threadkeep.cli.remote import DEFAULT_URL, Agent, ApiKey, AsJson, ExpectedSeq, IdempotencyKey, RunId, TheThread, Url
from threadkeep.cli.retries import Json

_FIELDS = ("goal", "status", "next_step", "context_tokens")
_LISTS = ("decisions", "constraints", "blockers", "completed", "files")


def state(
    agent: Agent,
    thread: TheThread,
    goal: Annotated[str | None, typer.Option(help="What the work is for.")] = None,
    status: Annotated[str | None, typer.Option(help="Where it stands.")] = None,
    next_step: Annotated[str | None, typer.Option(help="What to do next.")] = None,
    context_tokens: Annotated[int | None, typer.Option(min=0, help="Your context's size, by your provider.")] = None,
    run_id: RunId = None,
    expected_seq: ExpectedSeq = None,
    idempotency_key: IdempotencyKey = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Show the task state, or change it. An empty text clears a field."""
    with remote.connected(url, api_key, as_json=as_json) as client:
        path = remote.path_of(agent, thread) + "/state"
        flags = retries.given(goal=goal, status=status, next_step=next_step, context_tokens=context_tokens)
        if changes := {name: None if value == "" else value for name, value in flags.items()}:
            body = changes | retries.given(run_id=run_id, expected_seq=expected_seq)
            result = retries.write(client, "PATCH", path, idempotency_key, body)
            report(result, f"Changed the state, up to seq {result['seq']}.", as_json=as_json)
        elif (expected_seq, idempotency_key) != (None, None):
            raise remote.usage("Give something to change: --goal, --status, --next-step or --context-tokens.")
        else:
            _show(retries.get(client, path), as_json)


def _show(found: Json, as_json: bool) -> None:
    entries = [entry(name, str(found[name])) for name in _FIELDS if found[name] is not None]
    entries += [entry(f"{name}, seq {item['seq']}", item["text"]) for name in _LISTS for item in found[name]]
    if as_json:
        show_json(found)
    elif entries:
        show("\n".join(entries))
    else:
        note("No state is recorded.")
