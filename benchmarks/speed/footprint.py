"""Memory under load, and bytes on disk."""

import json

import psutil

from benchmarks.speed import load
from benchmarks.speed.rig import conversation
from benchmarks.timing import settle

_SIZES = """
    SELECT relname, pg_total_relation_size(relid) FROM pg_stat_user_tables ORDER BY 2 DESC
"""


def soak(rig, minutes=10):
    """32 connections each run agent loops with searches. Between them they have more threads than the cache holds."""
    connections, groups = [], [[rig.thread(200) for _ in range(16)] for _ in range(32)]
    for threads in groups:
        settle(*threads)
        turns = [load.post(thread, "/turns", messages=conversation(2), max_tokens=8000) for thread in threads * 3]
        search = load.post(rig.agent, "/search", query="invoice delivery", thread=threads[0].name)
        connections.append([*turns, search])
    process = psutil.Process(rig.server.process.pid)
    for minute in range(1, minutes + 1):
        rate = load.rate(rig.server.url, connections, 60)
        print(f"Minute {minute}: {process.memory_info().rss / 1e6:.0f} MB, {rate:,.0f} requests a second", flush=True)


def storage(rig, **options):
    """20 threads of 500 turns, each with a context. Tables are measured as the load leaves them."""
    before, threads, sent = dict(rig.database.sql(_SIZES)), [rig.agent.thread() for _ in range(20)], 0
    for _ in range(500):
        for thread in threads:
            messages = conversation(2)
            sent += sum(len(json.dumps(message, separators=(",", ":"))) for message in messages)
            thread.turn(*messages, **options)
    settle(*threads)
    grown = {table: size - before[table] for table, size in rig.database.sql(_SIZES) if size > before[table]}
    print(f"20,000 messages of {sent / 20_000:.0f} bytes: {sum(grown.values()) / sent:.2f} bytes on disk for each byte")
    for table, size in grown.items():
        print(f"  {table}: {size / sent:.2f}")
