"""The tables behind the books' worked examples.

The tiny ones are in this folder: watermelon is from Zhou Zhihua, *Machine Learning*; lihang from Li Hang,
*Statistical Learning Methods*; playtennis from Tom Mitchell, *Machine Learning*. The others are public data.
"""

from pathlib import Path

import pandas as pd

from benchmarks.workloads import data_file


def table(name):
    """A table by its file name, such as ``"playtennis.csv"`` or ``"esl_saheart.csv"``."""
    path = Path(__file__).parent / name
    return pd.read_csv(path if path.exists() else data_file(f"textbook/{name}"))
