"""Checks of the estimator for hierarchies: known answers, calibration, peers and scaling."""
