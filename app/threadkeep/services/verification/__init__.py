"""Checks what is stored against the log, and changes nothing."""
