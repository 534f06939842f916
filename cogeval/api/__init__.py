"""The public functions: they convert arguments, look names up lazily, and join the other parts."""
