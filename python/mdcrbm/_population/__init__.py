"""Households, their members and their days, from a chain of RBMs."""
