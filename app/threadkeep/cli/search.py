"""`threadkeep search`."""

from typing import Annotated

import typer

from threadkeep.cli import remote, retries, transcript
from threadkeep.cli.output import entry, note, show, show_json, some
from threadkeep.cli.remote import DEFAULT_URL, Agent, ApiKey, AsJson, Resource, Thread, Url


def search(
    query: Annotated[list[str], typer.Argument(help="The words to look for.")],
    agent: Agent,
    thread: Thread = None,
    resource: Resource = None,
    kind: Annotated[list[str] | None, typer.Option(help="Such as message, cell or memory. Repeat it.")] = None,
    since: Annotated[str | None, typer.Option(help="From this ISO 8601 time.")] = None,
    until: Annotated[str | None, typer.Option(help="Up to this ISO 8601 time.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="The most hits.", show_default="10")] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Search an agent's messages, activities and memory, best hit first."""
    with remote.connected(url, api_key, as_json=as_json) as client:
        remote.check_names(agent, thread, resource)
        result = retries.query(
            client,
            remote.path_of(agent) + "/search",
            query=" ".join(query),
            thread=thread,
            resource=resource,
            kinds=kind or None,
            since=since,
            until=until,
            limit=limit,
        )
        if as_json:
            show_json(result)
            return
        for hit in result["items"]:
            place = f"thread {hit['thread']}" if hit["thread"] else f"resource {hit['resource']}"
            kind = hit.get("memory_id") or hit["kind"]
            show(entry(f"{place}  seq {hit['seq']}  {transcript.moment(hit['occurred_at'])}  {kind}", hit["text"]))
        if not result["items"]:
            note("Nothing matches.")
        if result["pending"]:
            note(f"Still indexing {some(result['pending'], 'stream')}, so there may be more.")
