"""Who earns over $50,000? From a raw table to a scorecard that is checked, explained and run in SQL.

    python examples/scorecard.py adult/

The folder has adult.data and adult.test; docs/reference.md says where they are published. It needs pandas.
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pandas as pd

from fastlin import TableClassifier, metrics
from fastlin.io import to_sql

COLUMNS = [
    *("age", "employer", "census_weight", "education", "school_years", "marital", "occupation", "household"),
    *("race", "sex", "capital_gain", "capital_loss", "hours", "country", "income"),
]


def read(name: str) -> tuple[pd.DataFrame, pd.Series]:
    rows = pd.read_csv(Path(sys.argv[1], name), names=COLUMNS, skipinitialspace=True, comment="|")
    return rows.drop(columns="income"), rows["income"].str.startswith(">")


(X, y), (X_new, y_new) = read("adult.data"), read("adult.test")
# More years at school may never lower the score. "education" names the same years, and would get round that.
model = TableClassifier(drop=["census_weight", "race", "sex", "education"], monotone={"school_years": 1})
model.fit(X, y)
print(f"Bases: {model.bases_}\nCrosses: {model.crosses_}")

probability = model.predict_proba(X_new)[:, 1]
print(f"Test AUC {metrics.roc_auc_score(y_new, probability):.3f}")
print(f"Calibration error {metrics.calibration_error(y_new, probability):.3f}")
print(metrics.gains_table(y_new, probability))
print(model.explain(X_new[:1]))
# Why did these people fall short? Measure them against those who only just passed.
declined, borderline = X_new[probability < 0.5][:3], X_new[(probability >= 0.5) & (probability < 0.6)]
for reasons in model.explain(declined, reference=borderline).reasons(3):
    print("Fell short for:", "; ".join(map(str, reasons)))

with closing(sqlite3.connect(":memory:")) as database:
    X_new.to_sql("people", database, index=False)
    in_sql = pd.read_sql(to_sql(model, "people", dialect="sqlite"), database).iloc[:, -1]
print(f"SQLite's probabilities differ by at most {abs(in_sql - probability).max():.0e}.")
