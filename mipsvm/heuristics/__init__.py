"""Solvers that prove nothing: the paper's alternating heuristic, and local search."""
