"""Postgres: one file a table, and the embedded server."""
