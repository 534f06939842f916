"""The Generalized Context Model: category data, likelihood, optimal attention and fitting."""
