"""`threadkeep export` and `threadkeep import`."""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Annotated

import typer
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TransferSpeedColumn

from app.cli import remote
from app.cli.remote import DEFAULT_URL, Agent, ApiKey, AsJson, Exit, Failure, Resource, Thread, Url
from app.domain import jsontext
from app.domain.transfer.records import Tally, encode

_STANDARD = Path("-")
_CHUNK = 256 * 1024


def register(cli: typer.Typer) -> None:
    cli.command("export")(export)
    cli.command("import")(import_)


def export(
    agent: Agent,
    output: Annotated[Path, typer.Option("--output", "-o", help="The file to write; - is stdout.")] = _STANDARD,
    thread: Thread = None,
    resource: Resource = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Export an agent, a resource or a thread as JSON Lines."""
    to_stdout = output == _STANDARD
    with remote.connected(url, api_key, as_json=as_json and not to_stdout) as client:
        if thread is not None and resource is not None:
            raise Failure(Exit.USAGE, "usage", "Give either --thread or --resource.")
        with client.stream("GET", remote.path_of(agent, thread, resource) + "/export") as response:
            chunks = remote.checked(response).iter_bytes()
            with _whole(output) as file, _progress() as progress:
                counts = _save(_shown(progress, "Exporting", chunks, None), file)
    result = {"streams": counts[b"stream"], "events": counts[b"event"], "file": str(output)}
    summary = f"Exported {_some(counts[b'event'], 'event')} of {_some(counts[b'stream'], 'stream')}."
    typer.echo(jsontext.dumps(result) if as_json else summary, err=to_stdout or not as_json)


def import_(
    file: Annotated[Path, typer.Argument(help="An export, or with --thread a transcript; - is stdin.")],
    agent: Agent,
    thread: Thread = None,
    resource: Annotated[str | None, typer.Option(help="This resource; with --thread, the thread's resource.")] = None,
    url: Url = DEFAULT_URL,
    api_key: ApiKey = None,
    as_json: AsJson = False,
) -> None:
    """Import an export or a transcript. It is safe to repeat."""
    with remote.connected(url, api_key, as_json=as_json) as client:
        path = remote.path_of(agent, thread, resource) + "/import"
        params = {"into_resource": resource} if thread and resource else {}
        with nullcontext(sys.stdin.buffer) if file == _STANDARD else file.open("rb") as source, _progress() as progress:
            size = os.fstat(source.fileno()).st_size or None
            chunks = _shown(progress, "Importing", iter(lambda: source.read(_CHUNK), b""), size)
            result = remote.answer(client.post(path, params=params, content=chunks))
    there = f"; {result['skipped']:,} already there" if result["skipped"] else ""
    summary = f"Imported {_some(result['events'], 'event')} into {_some(result['streams'], 'stream')}{there}."
    typer.echo(jsontext.dumps(result) if as_json else summary, err=not as_json)


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _progress() -> Progress:
    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), DownloadColumn(), TransferSpeedColumn()
    return Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)


def _shown(progress: Progress, title: str, chunks: Iterable[bytes], total: int | None) -> Iterator[bytes]:
    bar = progress.add_task(title, total=total)
    for chunk in chunks:
        yield chunk
        progress.advance(bar, len(chunk))


@contextmanager
def _whole(path: Path) -> Iterator[IO[bytes]]:
    """A file gets its name only once it is complete, and only its owner may read it."""
    if path == _STANDARD or (path.exists() and not path.is_file()):
        with nullcontext(sys.stdout.buffer) if path == _STANDARD else path.open("wb") as pipe:
            yield pipe
            pipe.flush()
        return
    path = path.resolve()
    if not path.parent.is_dir():
        raise Failure(Exit.FAILED, "file_error", f"There is no folder {path.parent}.")
    descriptor, partial = tempfile.mkstemp(dir=path.parent, prefix=".threadkeep-", suffix=".partial")
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)


def _save(chunks: Iterable[bytes], file: IO[bytes]) -> Counter[bytes]:
    """Counts the records by kind, and fails unless the last line closes all the others."""
    tally, counts, last = Tally(), Counter[bytes](), b""
    pieces: list[bytes] = []
    for chunk in chunks:
        file.write(chunk)
        for piece in chunk.splitlines(keepends=True):
            pieces.append(piece)
            if piece.endswith(b"\n"):
                if last:
                    tally.add(last)
                last, pieces = b"".join(pieces), []
                counts[last[:32].removeprefix(b'{"record":"').partition(b'"')[0]] += 1
    if pieces or last != encode(tally.end):
        reason = jsontext.loads(last.decode())["detail"] if counts[b"abort"] else "It was cut short. Export again."
        raise Failure(Exit.FAILED, "export_incomplete", f"The export is not whole. {reason}")
    return counts
