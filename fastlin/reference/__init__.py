"""What the compiled code computes, in plain NumPy, as the textbook writes it.

These functions are slow and check nothing. They import nothing else of fastlin, so that tests can compare
the two.
"""

__all__: list[str] = []
