"""Errors, checks, threads and devices."""
