"""Use cases. They own the transactions."""
