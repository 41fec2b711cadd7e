"""What the timed benchmarks share. Each reports ratios between things measured in one run, taking turns."""

import statistics
import tempfile
import time
from contextlib import contextmanager

from tests.support.servers import Server, eventually


@contextmanager
def service(*arguments, **settings):
    """A server with its default settings, on an embedded database of its own."""
    with tempfile.TemporaryDirectory() as folder, Server(*arguments, data_dir=folder, **settings) as server:
        server.http.timeout = 600
        yield server


def milliseconds(work):
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def medians(rounds, **works):
    """The median milliseconds of each piece of work. They take turns, so that noise falls on all alike."""
    samples = [{name: milliseconds(work) for name, work in works.items()} for _ in range(rounds)]
    return {name: statistics.median(sample[name] for sample in samples) for name in works}


def settle(*streams):
    """Waits until their background work is done."""
    for stream in streams:
        eventually(lambda stream=stream: not stream.get("/jobs")["items"], 3600)
