"""Model files and pickles, as docs/model-format.md describes them.

A model becomes a record of plain values (``records``, by the schemas), those become JSON and tensors
(``values``), and those become bytes (``container``).
"""
