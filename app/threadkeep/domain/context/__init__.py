"""Builds what one model call is given."""
