"""Calls to the routes under one path."""

from dataclasses import dataclass, field
from typing import Any

import httpx

from threadkeep_client.encoding import given, segment
from threadkeep_client.errors import error_of
from threadkeep_client.flows import Flow
from threadkeep_client.histories import Histories

_PAGE_ITEMS = 1000


@dataclass(frozen=True)
class Routes:
    http: httpx.Client | httpx.AsyncClient
    path: str
    histories: Histories = field(default_factory=Histories)

    def below(self, collection: str, name: str) -> "Routes":
        return Routes(self.http, f"{self.path}/{collection}/{segment(name)}", self.histories)

    def get(self, route: str, **query: Any) -> Flow[dict[str, Any]]:
        return _answer((yield self.http.request("GET", self.path + route, params=given(**query) or None)))

    def send(self, method: str, route: str, idempotency_key: str | None = None, **body: Any) -> Flow[dict[str, Any]]:
        headers = None if idempotency_key is None else {"Idempotency-Key": idempotency_key}
        return _answer((yield self.http.request(method, self.path + route, json=given(**body), headers=headers)))

    def items(self, route: str, most: int | None = None, cursor: str = "after", **query: Any) -> Flow[list[Any]]:
        """Follows `next` until it has `most` items, or all. Every page of a stream is read at the first one's seq."""
        found: list[Any] = []
        while most is None or len(found) < most:
            limit = _PAGE_ITEMS if most is None else min(most - len(found), _PAGE_ITEMS)
            page = yield from self.get(route, limit=limit, **query)
            found = page["items"] + found if cursor == "before" else found + page["items"]
            if page["next"] is None:
                break
            query |= {cursor: page["next"], "as_of": query.get("as_of") or page.get("seq")}
        return found


def _answer(response: httpx.Response) -> dict[str, Any]:
    try:
        body = response.json()
    except ValueError:
        body = None
    if not isinstance(body, dict):
        raise error_of(response)
    return body
