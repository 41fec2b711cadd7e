"""`threadkeep worker`."""

import asyncio
import signal
from contextlib import suppress

import typer

from app import wiring
from app.cli.options import DatabaseUrl, DataDir, run, settings_with
from app.services.background import worker as background
from app.services.runtime import Runtime


def worker(data_dir: DataDir = None, database_url: DatabaseUrl = None) -> None:
    """Do the background work alone, for servers that run with --no-worker."""
    wiring.configure_logging()
    run(settings_with(data_dir=data_dir, database_url=database_url), _until_stopped)


async def _until_stopped(rt: Runtime) -> None:
    work, loop = asyncio.create_task(background.run(rt)), asyncio.get_running_loop()
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(work.cancel))
    typer.echo("The worker is running.", err=True)
    with suppress(asyncio.CancelledError):
        await work
