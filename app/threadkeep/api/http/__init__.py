"""The HTTP machinery that every route shares. The routes themselves are one folder up, one file a noun."""
