"""Semidefinite bounds: a dual point that is affine in the labels, and its least value over all of them."""
