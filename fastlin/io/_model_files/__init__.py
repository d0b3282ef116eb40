"""Model files, as docs/model-format.md describes them.

The record of a model (``fastlin._store``) becomes JSON and tensors (``values``), and those become bytes
(``container``).
"""
