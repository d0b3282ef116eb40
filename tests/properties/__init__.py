"""Properties that hold for any data, tested with Hypothesis.

``table.py`` says which apply to each estimator and metric, and to what tolerance. The usual run is seeded and
tries a few examples of each. The long one draws fresh examples, up to this many of each::

    FASTLIN_EXAMPLES=16 ./run test tests/properties

Keep the shrunk example of any fault that it finds in ``test_found.py``.
"""
