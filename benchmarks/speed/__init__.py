"""Threadkeep beside its peers on one Postgres, with fsync, keys, redaction, indexing and logging on."""
