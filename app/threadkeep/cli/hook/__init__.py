"""`threadkeep hook`. It runs on every prompt, so this package imports little more than the standard library."""

import json
import os
import sys
import threading
from collections.abc import Iterator
from typing import Annotated, Literal

import typer

from threadkeep.cli.address import DEFAULT_URL, ApiKey, Url
from threadkeep.cli.hook import claude_code
from threadkeep.cli.hook.service import HookFailure, Service


def hook(
    host: Annotated[Literal["claude-code"], typer.Argument(help="The program that calls it.")],
    agent: Annotated[
        str | None,
        typer.Option(envvar="THREADKEEP_AGENT", help="The agent's name.", show_default="the key's, or claude-code"),
    ] = None,
    resource: Annotated[
        str | None, typer.Option(help="The project's name.", show_default="the key's, or the project's folder")
    ] = None,
    timeout: Annotated[float, typer.Option(min=0.1, max=600, help="Give up after this many seconds.")] = 4,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
) -> None:
    """Handle one hook event of a coding agent, from stdin: store its log, and print what it should remember."""
    sections: list[str] = []

    def work() -> None:
        try:
            event = json.loads(b"".join(_stdin()))
            for section in claude_code.handle(event, Service(url, api_key, timeout), agent, resource):
                sections.append(section)
        except HookFailure as failure:
            _complain(str(failure))
        except Exception as error:
            # The message of any other error could quote the conversation.
            _complain(
                f"stdin is not a hook event of {host}, or an answer is not Threadkeep's ({type(error).__name__})."
            )

    # Nothing that can block has a limit for the whole, so the work is simply left behind.
    worker = threading.Thread(target=work, daemon=True)
    worker.start()
    worker.join(timeout)
    if worker.is_alive():
        _complain(f"The hook gave up after {timeout:g} s. The next event stores what is missing.")
    if text := "\n\n".join(sections):
        sys.stdout.buffer.write(text.encode(errors="replace") + b"\n")


def _stdin() -> Iterator[bytes]:
    """Unbuffered, since Python cannot exit while a thread holds the lock of `sys.stdin`."""
    return iter(lambda: os.read(0, 2**16), b"")


def _complain(text: str) -> None:
    print(f"threadkeep: {text}", file=sys.stderr)
