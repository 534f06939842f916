"""Estimators of a marginal likelihood over a log density, and Bayes factors. Knows no Stan."""
