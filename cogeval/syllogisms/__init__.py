"""Syllogistic tasks, responses and theories."""
