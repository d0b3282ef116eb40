"""A model as a record of plain values: what its pickle and its model file both hold.

Each kind of model has a ``ModelSchema``, beside it in ``estimators``. docs/model-format.md describes them.
"""
