"""Erasure, on request and by retention."""
