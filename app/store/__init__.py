"""Postgres: one file a table, and the embedded server. Importing the package declares every table."""

from app.store import artifacts, dependencies, events, installation, keys, receipts, snapshots, streams, writes

__all__ = ["artifacts", "dependencies", "events", "installation", "keys", "receipts", "snapshots", "streams", "writes"]
