"""The Cython extensions, built from ``src_ext/``."""

from importlib.util import find_spec

# Python looks in the working directory first, so there a clone hides the copy that pip installed from it.
if find_spec(f"{__name__}.ranking") is None:
    raise ImportError(
        f"fastlin's compiled parts are not built for this Python in {__path__[0]}. If that is a clone and "
        "fastlin is installed, start Python in another folder. To use the clone, run 'pip install -e .'."
    )
