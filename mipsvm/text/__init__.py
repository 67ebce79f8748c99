"""Tokens, and vectors for texts."""

from mipsvm.text.tokens import tokenize

__all__ = ["tokenize"]
