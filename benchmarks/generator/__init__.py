"""Small Stan programs with one discrete observation, each beside the same model in NumPy.

In their text, `@a` is a variable that packing turns into an array's element, and `$f` a name that it numbers.
"""
