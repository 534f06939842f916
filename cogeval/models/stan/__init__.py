"""A user's Stan program, written for one person, as a model."""
