"""What is remembered of a user: quotes, and what callers and models write. docs/memories.md describes it."""
