"""The entry points: one agent's memory on one service."""

from __future__ import annotations

from typing import Generic, Self, TypeVar, Unpack

from threadkeep_client import streams
from threadkeep_client.connection import AsyncConnection, Connection, settings
from threadkeep_client.flows import Awaiting, Blocking, Flow, Operation
from threadkeep_client.generated import Client, models
from threadkeep_client.routes import Routes
from threadkeep_client.streams import AsyncResource, AsyncThread, Resource, SearchOptions, Thread

Http = TypeVar("Http", Connection, AsyncConnection)


class _Agent(Generic[Http]):
    _connect: type[Http]

    def __init__(
        self,
        agent: str,
        base_url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 60,
        max_retries: int = 4,
    ) -> None:
        """`base_url` and `api_key` default to THREADKEEP_URL and THREADKEEP_API_KEY. `timeout` is for each try."""
        self.agent = agent
        self._http: Http = self._connect(**settings(base_url, api_key, timeout))
        self._http.max_retries = max_retries
        self._routes = Routes(self._http, "/v1").below("agents", agent)

    @Operation
    def search(self, query: str, **options: Unpack[SearchOptions]) -> Flow[list[models.SearchHit]]:
        """Searches all of the agent's threads and resources. The best hits come first."""
        return streams.search(self._routes, query, **options)

    @Operation
    def threads(self, *, resource: str | None = None, limit: int | None = None) -> Flow[list[models.StreamInfo]]:
        """The agent's threads by name: all of them, or the first `limit`."""
        found = yield from self._routes.items("/threads", limit, resource=resource)
        return [models.StreamInfo.from_dict(thread) for thread in found]


class Threadkeep(_Agent[Connection], Blocking):
    """An agent's memory. It holds a pool of connections, and is safe to share between Python threads."""

    _connect = Connection

    def thread(self, name: str, resource: str | None = None) -> Thread:
        """The thread joins `resource` at its first `add` or `configure`."""
        return Thread(self._routes, name, resource)

    def resource(self, name: str) -> Resource:
        return Resource(self._routes, name)

    @property
    def api(self) -> Client:
        """The `client` for the `sync` functions in `threadkeep_client.generated.api`."""
        return Client(str(self._http.base_url), raise_on_unexpected_status=True).set_httpx_client(self._http)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncThreadkeep(_Agent[AsyncConnection], Awaiting):
    """A `Threadkeep` whose calls are awaited. Its connections belong to one event loop."""

    _connect = AsyncConnection

    def thread(self, name: str, resource: str | None = None) -> AsyncThread:
        """The thread joins `resource` at its first `add` or `configure`."""
        return AsyncThread(self._routes, name, resource)

    def resource(self, name: str) -> AsyncResource:
        return AsyncResource(self._routes, name)

    @property
    def api(self) -> Client:
        """The `client` for the `asyncio` functions in `threadkeep_client.generated.api`."""
        return Client(str(self._http.base_url), raise_on_unexpected_status=True).set_async_httpx_client(self._http)

    async def close(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
