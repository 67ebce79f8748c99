"""Tokens, and vectors for texts."""
