"""`threadkeep usage`."""

from typing import Annotated

import typer

from threadkeep.cli import remote, retries
from threadkeep.cli.output import note, show_json, show_table
from threadkeep.cli.remote import DEFAULT_URL, Agent, ApiKey, AsJson, Resource, Url
from threadkeep.cli.retries import Json


def usage(
    agent: Agent,
    resource: Resource = None,
    since: Annotated[str | None, typer.Option(metavar="DATE", help="The first day.", show_default="30 days")] = None,
    until: Annotated[str | None, typer.Option(metavar="DATE", help="The last day.", show_default="today")] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Show by day what an agent was served, and what the service spent on models for it."""
    with remote.connected(url, api_key, as_json=as_json) as client:
        remote.check_names(agent, resource=resource)
        pages = retries.pages(client, remote.path_of(agent) + "/usage", resource=resource, since=since, until=until)
        days = [day for page in pages for day in page["items"]]
        if as_json:
            for day in days:
                show_json(day)
        elif days:
            show_table([_row(day) for day in days])
        else:
            note("Nothing was used in these days.")


def _row(day: Json) -> dict[str, str | None]:
    figures = {name: day[name] for name in ("contexts", "context_tokens", "extended_tokens", "history_tokens")}
    figures["model_calls"] = sum(spent["calls"] for spent in day["model_calls"])
    figures["model_tokens"] = sum(spent["input_tokens"] + spent["output_tokens"] for spent in day["model_calls"])
    return {"day": day["day"], **{name: f"{figure:,}" for name, figure in figures.items()}}
