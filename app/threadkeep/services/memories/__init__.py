"""Reads and changes memories."""
