"""Compaction: plan, propose, validate, commit."""
