"""Search, and the index behind it."""
