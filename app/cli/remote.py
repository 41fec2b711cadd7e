"""What the commands that talk to a running service share: their flags, their client and how they fail."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import Annotated, Any, NoReturn
from urllib.parse import quote

import httpx
import typer

from app.cli.options import fail
from app.domain import jsontext
from app.domain.fields import name_fault

DEFAULT_URL = "http://127.0.0.1:8420"

Url = Annotated[str, typer.Option(envvar="THREADKEEP_URL", help="Where the service runs.")]
ApiKey = Annotated[str | None, typer.Option(envvar="THREADKEEP_API_KEY", help="The key, if the service needs one.")]
Agent = Annotated[str, typer.Option(envvar="THREADKEEP_AGENT", help="The agent's name.")]
Thread = Annotated[str | None, typer.Option(help="This thread.")]
Resource = Annotated[str | None, typer.Option(help="This resource, with its threads.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result, or the problem, as JSON.")]


class Exit(IntEnum):
    FAILED = 1
    USAGE = 2
    UNAVAILABLE = 3
    DENIED = 4
    NOT_FOUND = 5
    CONFLICT = 6
    INVALID = 7


_EXITS = {
    **dict.fromkeys((429, 502, 503, 504), Exit.UNAVAILABLE),
    **dict.fromkeys((401, 403), Exit.DENIED),
    **dict.fromkeys((404, 410), Exit.NOT_FOUND),
    **dict.fromkeys((400, 413, 422), Exit.INVALID),
    409: Exit.CONFLICT,
}


class Failure(Exception):
    """Raised inside `connected`, it ends the command."""

    def __init__(self, status: Exit, code: str, detail: str, problem: dict[str, Any] | None = None) -> None:
        super().__init__(detail)
        self.status, self.problem = status, problem or {"code": code, "detail": detail}


def path_of(agent: str, thread: str | None = None, resource: str | None = None) -> str:
    """The route of the thread, or else of the resource, or else of the agent."""
    for flag, name in (("--agent", agent), ("--thread", thread), ("--resource", resource)):
        if name is not None and (fault := name_fault(name)):
            raise Failure(Exit.USAGE, "usage", f"The name after {flag} {fault}.")
    below = ("threads", thread) if thread else ("resources", resource) if resource else ()
    return "/".join(["/v1/agents", *(quote(part, safe="") for part in (agent, *below))])


def checked(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    status = _EXITS.get(response.status_code, Exit.FAILED)
    problem = jsontext.embedded(response.read().decode(errors="replace"))
    if isinstance(problem, dict) and "code" in problem and "detail" in problem:
        raise Failure(status, problem["code"], problem["detail"], problem)
    raise Failure(status, "unexpected_answer", f"The answer was HTTP {response.status_code}. Check --url.")


def answer(response: httpx.Response) -> dict[str, Any]:
    body = jsontext.embedded(checked(response).text)
    if not isinstance(body, dict):
        raise Failure(Exit.FAILED, "unexpected_answer", "The answer is not Threadkeep's. Check --url.")
    return body


@contextmanager
def connected(url: str, api_key: str | None, *, as_json: bool) -> Iterator[httpx.Client]:
    """Whatever goes wrong inside ends the command with one line and its exit code. Answers may take any time."""
    try:
        key = (api_key or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise Failure(Exit.USAGE, "usage", "The key has characters that no key has. Check --api-key.")
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        with httpx.Client(base_url=url, headers=headers, timeout=httpx.Timeout(None, connect=10)) as client:
            yield client
    except (httpx.InvalidURL, httpx.UnsupportedProtocol):
        _end(Failure(Exit.USAGE, "usage", f"--url must look like {DEFAULT_URL}."), as_json)
    except httpx.HTTPError as error:
        detail = f"The connection to the service failed ({error}). Check --url, and that it is running."
        _end(Failure(Exit.UNAVAILABLE, "unreachable", detail), as_json)
    except OSError as error:
        _end(Failure(Exit.FAILED, "file_error", f"{error.filename or 'The file'}: {error.strerror}."), as_json)
    except Failure as failure:
        _end(failure, as_json)


def _end(failure: Failure, as_json: bool) -> NoReturn:
    if as_json:
        typer.echo(jsontext.dumps(failure.problem))
    fail(str(failure), failure.status.value)
