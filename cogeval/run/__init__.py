"""Jobs, workers, clusters, checkpoints and progress."""
