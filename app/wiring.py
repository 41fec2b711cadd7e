"""Builds the objects that the settings describe."""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass
from datetime import timedelta

from fastapi import FastAPI

from app.api import app as api
from app.services import upkeep
from app.services.runtime import Runtime
from app.settings import Settings
from app.store import embedded, installation
from app.store.database import Database, Url


@dataclass(frozen=True)
class Urls:
    serving: Url
    owner: Url


@contextmanager
def database(settings: Settings, *, serve: bool = False) -> Iterator[Urls]:
    """The configured database, or else the embedded one. Only `serve` insists on running that itself."""
    if settings.database_url:
        owner = settings.migration_url or settings.database_url
        yield Urls(Url(settings.database_url.get_secret_value()), Url(owner.get_secret_value()))
        return
    with (embedded.run if serve else embedded.attach)(settings.data_dir.expanduser()) as addresses:
        yield Urls(Url(addresses.serving_url), Url(addresses.owner_url))


@asynccontextmanager
async def runtime(settings: Settings, url: Url) -> AsyncIterator[Runtime]:
    async with Database.open(url, size=settings.pool_size) as db:
        async with db.connection() as connection:
            secret = await installation.secret(connection)
        yield Runtime(
            db,
            settings.secret.get_secret_value().encode() if settings.secret else secret,
            settings.policy,
            receipt_lifetime=timedelta(days=settings.receipt_days) or None,
        )


def application(settings: Settings | None = None) -> FastAPI:
    """Uvicorn calls this in each worker, which gets its settings through the environment."""
    settings = settings or Settings()

    @asynccontextmanager
    async def serving() -> AsyncIterator[Runtime]:
        assert settings.database_url, "`serve` sets it, for the embedded database too"
        configure_logging()
        async with runtime(settings, Url(settings.database_url.get_secret_value())) as rt:
            background = asyncio.create_task(upkeep.run(rt))
            try:
                yield rt
            finally:
                background.cancel()

    return api.create(serving)


def configure_logging() -> None:
    logging.basicConfig(level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("app").setLevel(logging.INFO)
