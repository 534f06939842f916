"""Evidence, fits, checks, sensitivity, simulation, recovery and prediction, for any kind of model."""
