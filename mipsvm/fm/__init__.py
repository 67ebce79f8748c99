"""Factorization machines for texts."""
