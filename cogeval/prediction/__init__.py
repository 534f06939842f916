"""Trials, protocols, scores, baselines and comparisons. Knows no domain."""
