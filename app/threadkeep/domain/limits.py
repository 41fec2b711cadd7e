"""The stated limits."""

BODY_BYTES = 32 * 1024 * 1024
BATCH_EVENTS = 5_000
JSON_DEPTH = 100
NAME_CHARACTERS = 200
PAGE_ITEMS = 1_000
LARGEST_NUMBER = 2**53 - 1
"""The largest seq or count that every JSON reader holds exactly."""
