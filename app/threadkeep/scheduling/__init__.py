"""Shares the process among its callers, so that none can stop another."""
