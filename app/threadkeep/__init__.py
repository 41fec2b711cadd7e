"""Threadkeep: an HTTP memory service for AI agents."""
