"""Talks to `/mcp`, with the official client or by hand."""

import json
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


@asynccontextmanager
async def connected(server, key=None, mode="auto", **headers):
    if key:
        headers["Authorization"] = f"Bearer {key}"
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


async def call(client, tool, **arguments):
    """The facts and the text of a call that must succeed."""
    result = await client.call_tool(tool, arguments)
    facts, *texts = [block.text for block in result.content]
    assert not result.is_error, facts
    return json.loads(facts), "".join(texts)


async def failure(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error, result
    return result.content[0].text


def rpc(tool, **arguments):
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": tool, "arguments": arguments}}


def post(server, message, **headers):
    return server.http.post("/mcp", json=message, headers=headers)
