"""The Model Context Protocol at `/mcp`. Only `endpoint.py` is loaded at start."""
