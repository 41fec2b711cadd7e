"""The HTTP interface: one file a noun, with its wire schemas."""
