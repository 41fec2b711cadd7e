"""`threadkeep context`."""

from pathlib import Path
from typing import Annotated

import typer

from threadkeep.cli import inputs, remote, retries, transcript
from threadkeep.cli.output import entry, note, show, show_json
from threadkeep.cli.remote import (
    DEFAULT_URL,
    Agent,
    ApiKey,
    AsJson,
    Format,
    IdempotencyKey,
    MaxTokens,
    RunId,
    TheThread,
    Url,
)


def context(
    agent: Agent,
    thread: TheThread,
    max_tokens: MaxTokens,
    system: Annotated[str | None, typer.Option(help="Your system text.")] = None,
    system_file: Annotated[Path | None, typer.Option(help="That text, from a file; - is stdin.")] = None,
    tools: Annotated[Path | None, typer.Option(help="Your tools as JSON, to count them; - is stdin.")] = None,
    format: Format = None,
    query: Annotated[str | None, typer.Option(help="Recall what matches this.")] = None,
    honcho: Annotated[bool, typer.Option("--honcho", help="Add Honcho's context for a mirrored thread.")] = False,
    token_scale: Annotated[float | None, typer.Option(min=0, help="For a model that counts more tokens.")] = None,
    keep_thinking: Annotated[bool, typer.Option("--keep-thinking", help="Keep earlier turns' thinking.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not extend the last context.")] = False,
    run_id: RunId = None,
    idempotency_key: IdempotencyKey = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Get a context within a token budget. With --json, its `messages` go to your model."""
    with remote.connected(url, api_key, as_json=as_json) as client:
        if system_file == tools == inputs.STANDARD:
            raise remote.usage("Only one of --system-file and --tools can read stdin.")
        result = retries.post(
            client,
            remote.path_of(agent, thread) + "/contexts",
            idempotency_key,
            max_tokens=max_tokens,
            system=inputs.text_or_file("--system", system, system_file),
            tools=tools and inputs.objects_of(tools, "tools", may_be_empty=True),
            format=format,
            query=query,
            honcho=honcho,
            token_scale=token_scale,
            keep_thinking=keep_thinking,
            fresh=fresh,
            run_id=run_id,
        )
        if as_json:
            show_json(result)
            return
        if result["system"]:
            show(entry("system", result["system"]))
        for message in result["messages"]:
            show(entry(transcript.speaker(message), transcript.message_text(message)))
        reset = f"reset: {result['reset']}" if result["reset"] else "extends the last one"
        note(f"Context {result['id']}: {result['tokens']:,} of {max_tokens:,} tokens, {result['format']}, {reset}.")
        if result["open_tool_calls"]:
            note(f"Tool calls without a result: {', '.join(result['open_tool_calls'])}.")
