"""How routes are declared and run. A route takes a `Call` and returns its answer's schema."""

import functools
import inspect
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from fastapi import FastAPI, Request, Response
from fastapi.routing import APIRoute

from app.api import auth
from app.api.calls import Call
from app.api.wire import Json
from app.domain.errors import Code
from app.domain.streams import Kind

Endpoint = TypeVar("Endpoint", bound=Callable[..., Awaitable[Any]])

AGENT = "/v1/agents/{agent}"
_STREAM = {Kind.THREAD: AGENT + "/threads/{thread}", Kind.RESOURCE: AGENT + "/resources/{resource}"}


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    id: str
    tag: str
    endpoint: Callable[..., Awaitable[Any]]
    status: int = 200
    also: Sequence[int] = ()
    """Other statuses of success, with the same schema."""
    errors: Sequence[Code] = ()
    """Beyond those that any such route can give."""
    answer: Any = None
    """The schema of the answer, if the endpoint returns a `Response`."""
    reads: bool = False
    """Whether it changes nothing, though its method is not GET."""
    public: bool = False
    spec: dict[str, Any] = field(default_factory=dict)
    """Merged into the operation's OpenAPI."""

    @property
    def writes(self) -> bool:
        return self.method != "GET" and not self.reads


class Routes:
    """The routes of one noun. An operation's id is its function's name, and its summary the docstring's first line."""

    def __init__(self, tag: str) -> None:
        self.tag = tag
        self.operations: list[Operation] = []

    def root(self, method: str, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self._declare(method, {"": path}, options)

    def agent(self, method: str, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self._declare(method, {"": AGENT + path}, options)

    def thread(self, method: str, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        return self._declare(method, {"": _STREAM[Kind.THREAD] + path}, options)

    def stream(self, method: str, path: str, **options: Any) -> Callable[[Endpoint], Endpoint]:
        """One route on threads and one on resources. The word `stream` in the function's name becomes the kind."""
        return self._declare(method, {kind: prefix + path for kind, prefix in _STREAM.items()}, options)

    def _declare(self, method: str, paths: dict[str, str], options: dict[str, Any]) -> Callable[[Endpoint], Endpoint]:
        def declare(endpoint: Endpoint) -> Endpoint:
            for kind, path in paths.items():
                id_ = endpoint.__name__.replace("stream", kind or "stream")
                self.operations.append(Operation(method, path, id_, self.tag, endpoint, **options))
            return endpoint

        return declare


def mount(app: FastAPI, operation: Operation) -> None:
    @functools.wraps(operation.endpoint)
    async def endpoint(**arguments: Any) -> Response:
        # Encoded here, because pydantic's own encoder refuses lone surrogates.
        answer = await operation.endpoint(**arguments)
        return answer if isinstance(answer, Response) else Json(answer, operation.status)

    class Route(APIRoute):
        def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
            return functools.partial(_handle, operation, super().get_route_handler(), self.body_field is not None)

    returned = inspect.signature(operation.endpoint, eval_str=True).return_annotation
    summary, _, description = (inspect.getdoc(operation.endpoint) or "").partition("\n")
    app.router.add_api_route(
        operation.path,
        endpoint,
        methods=[operation.method],
        status_code=operation.status,
        response_model=operation.answer if returned in (Response, Json) else returned,
        operation_id=operation.id,
        tags=[operation.tag],
        summary=summary.removesuffix("."),
        description=description.strip() or summary,
        openapi_extra=operation.spec or None,
        strict_content_type=False,
        route_class_override=Route,
    )


async def _handle(
    operation: Operation, handler: Callable[[Request], Awaitable[Response]], has_body: bool, request: Request
) -> Response:
    if has_body:
        request.scope["headers"] = [header for header in request.scope["headers"] if header[0] != b"content-type"]
    call = Call(request.scope, request.receive)
    call.operation = operation.id
    if not operation.public:
        call.grant = await auth.authenticate(call)
    if has_body:
        await call.read_json()
    response = await handler(call)
    if call.written and call.written.replayed:
        response.headers["Idempotent-Replayed"] = "true"
    return response
