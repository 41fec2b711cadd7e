"""The least that a service could do: a FastAPI route that inserts a message with asyncpg, and checks nothing."""

import json
import os
import socket
import subprocess
import sys
from contextlib import asynccontextmanager, contextmanager

import asyncpg
import httpx
from fastapi import FastAPI
from pydantic import BaseModel

TABLE = "CREATE TABLE bare (thread text, seq bigserial, body text NOT NULL, PRIMARY KEY (thread, seq))"


class Turn(BaseModel):
    messages: list[dict]


@asynccontextmanager
async def lifespan(app):
    async def keep_state(_):
        """Spares the round trip of asyncpg's reset, as Threadkeep does."""

    async with asyncpg.create_pool(os.environ["BARE_DATABASE_URL"], max_size=10, reset=keep_state) as app.state.pool:
        yield


app = FastAPI(lifespan=lifespan)


@app.post("/v1/agents/bench/threads/{thread}/messages", status_code=201)
async def add(thread: str, turn: Turn):
    insert = "INSERT INTO bare (thread, body) VALUES ($1, $2) RETURNING seq"
    return {"seq": await app.state.pool.fetchval(insert, thread, json.dumps(turn.messages[0]))}


@contextmanager
def serving(database):
    """Gives its address."""
    database.sql(TABLE)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "uvicorn", f"{__name__}:app", f"--port={port}", "--log-level=warning"]
    with subprocess.Popen(command, env=os.environ | {"BARE_DATABASE_URL": database.owner_url}) as process:
        try:
            with httpx.Client(transport=httpx.HTTPTransport(retries=6), trust_env=False) as http:
                http.get(f"http://127.0.0.1:{port}/")
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
