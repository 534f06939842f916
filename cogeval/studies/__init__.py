"""The two reproductions, written with the public API alone."""
