"""Building contexts, and fetching them again from their receipts."""
