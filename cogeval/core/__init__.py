"""Errors, results, arguments, seeds and hashes."""
