"""A load generator that is light enough to share a small machine with what it measures."""

import asyncio
import itertools
import json
import re
import time
from urllib.parse import urlsplit


def post(place, route, **body):
    """The bytes of a request."""
    content = json.dumps(body).encode()
    headers = {**place.headers, "Host": "localhost", "Content-Type": "application/json", "Content-Length": len(content)}
    lines = [f"POST {place.path}{route} HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items())]
    return "\r\n".join([*lines, "", ""]).encode() + content


def rate(url, connections, seconds):
    """Answers a second. Each connection repeats its list of requests, one at a time. Every answer must succeed."""

    async def repeat(requests, until):
        reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(url).port)
        for done, request in enumerate(itertools.cycle(requests)):
            if time.monotonic() > until:
                writer.close()
                return done
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            assert head.startswith(b"HTTP/1.1 2"), body
        return 0

    async def run():
        began = time.monotonic()
        counts = await asyncio.gather(*(repeat(requests, began + seconds) for requests in connections))
        return sum(counts) / (time.monotonic() - began)

    return asyncio.run(run())
