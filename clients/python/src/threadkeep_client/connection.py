"""The httpx clients under both layers. Each request gets an idempotency key, retries and typed errors here."""

import asyncio
import os
import random
from collections.abc import Callable
from functools import cache
from time import sleep
from typing import Any

import httpx

from threadkeep_client.encoding import json_bytes, segment
from threadkeep_client.errors import APIError, RateLimited, Unavailable, Unreachable, error_of
from threadkeep_client.flows import Flow, run, run_async

DEFAULT_URL = "http://127.0.0.1:8420"
_CONNECT_SECONDS = 10
_FIRST_PAUSE = 0.25
_LONGEST_BACKOFF = 8
_LONGEST_PAUSE = 60

# Loading the certificates takes longer than many calls do, so clients share them.
_tls = cache(httpx.create_ssl_context)


def settings(base_url: str | None, api_key: str | None, timeout: float) -> dict[str, Any]:
    """The arguments of an httpx client."""
    address = (base_url or os.environ.get("THREADKEEP_URL") or DEFAULT_URL).strip()
    key = (os.environ.get("THREADKEEP_API_KEY", "") if api_key is None else api_key).strip()
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.query:
        raise ValueError(f"base_url, or THREADKEEP_URL, must look like {DEFAULT_URL}.")
    if not (key.isascii() and key.isprintable()):
        raise ValueError("api_key, or THREADKEEP_API_KEY, has characters that no key has.")
    return {
        "base_url": url.copy_with(path=url.path.rstrip("/")),
        "headers": {"Authorization": f"Bearer {key}"} if key else {},
        "timeout": httpx.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
        "verify": _tls(),
    }


class Connection(httpx.Client):
    max_retries = 0

    def request(self, method: str, url: httpx.URL | str, **options: Any) -> httpx.Response:
        return run(_exchange(self, sleep, method, url, options))


class AsyncConnection(httpx.AsyncClient):
    max_retries = 0

    async def request(self, method: str, url: httpx.URL | str, **options: Any) -> httpx.Response:
        return await run_async(_exchange(self, asyncio.sleep, method, url, options))


def _exchange(
    http: Connection | AsyncConnection,
    wait: Callable[[float], Any],
    method: str,
    url: httpx.URL | str,
    options: dict[str, Any],
) -> Flow[httpx.Response]:
    request = _request(http, method.upper(), url, options)
    # A body that is read from a file is spent by the first try.
    retries = http.max_retries if isinstance(request.stream, httpx.ByteStream) else 0
    failures = 0
    while True:
        error: APIError | Unreachable
        pause = min(_FIRST_PAUSE * 2**failures, _LONGEST_BACKOFF) * random.uniform(0.5, 1)
        try:
            response: httpx.Response = yield http.send(request)
        except httpx.RequestError as cause:
            place = http.base_url.copy_with(userinfo=b"")
            error = Unreachable(f"No answer from {place} ({cause!r}). Check base_url, and that the service runs.")
            error.__cause__ = cause
        else:
            if response.is_success:
                return response
            error = error_of(response)
            if (asked := response.headers.get("Retry-After", "")).isdecimal():
                pause += int(asked)
        failures += 1
        passing = isinstance(error, Unreachable | Unavailable | RateLimited)
        if not passing or failures > retries or pause > _LONGEST_PAUSE + _LONGEST_BACKOFF:
            error.idempotency_key = request.headers.get("Idempotency-Key")
            raise error
        yield wait(pause)


def _request(
    http: Connection | AsyncConnection, method: str, url: httpx.URL | str, options: dict[str, Any]
) -> httpx.Request:
    # The generated functions put any name into a path, and an empty or dotted one would lead to another route.
    for name in str(url).split("/")[1:]:
        if not name.strip("."):
            segment(name)
    headers = dict(options.get("headers") or {})
    if method != "GET":
        key = headers.setdefault("Idempotency-Key", os.urandom(16).hex())
        if not (key and key.isascii() and key.isprintable() and key == key.strip()):
            raise ValueError("An idempotency key must be printable ASCII, with no space at either end.")
    if (body := options.pop("json", None)) is not None:
        options["content"], headers["Content-Type"] = json_bytes(body), "application/json"
    if (wait := (options.get("params") or {}).get("wait")) and http.timeout.read:
        options["timeout"] = httpx.Timeout(http.timeout.read + wait, connect=http.timeout.connect)
    return http.build_request(method, url, **{**options, "headers": headers})
