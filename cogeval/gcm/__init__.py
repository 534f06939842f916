"""The Generalized Context Model: category data, its likelihoods, and optimal attention."""
