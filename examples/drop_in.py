"""A scikit-learn script in which three imports say "fastlin". Write "sklearn" there, and it runs as before.

    python examples/drop_in.py adult.data

The table is Adult, or any CSV file with no header whose last column has two classes. Reading it needs pandas.
"""

import sys

import pandas as pd
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from fastlin.linear_model import LogisticRegression
from fastlin.metrics import brier_score_loss, roc_auc_score
from fastlin.svm import LinearSVC

table = pd.read_csv(sys.argv[1], header=None, skipinitialspace=True).rename(columns=str)
X, y = table.iloc[:, :-1], table.iloc[:, -1]
X, X_test, y, y_test = train_test_split(X, y, stratify=y, random_state=0)

columns = ColumnTransformer(
    [("numbers", StandardScaler(), make_column_selector(dtype_include="number"))],
    remainder=OneHotEncoder(handle_unknown="ignore"),
)
pipeline = Pipeline([("columns", columns), ("model", LogisticRegression(max_iter=1000))])
grid = [
    {"model__C": [0.01, 1]},
    {"model": [CalibratedClassifierCV(LinearSVC(), cv=3)], "model__estimator__C": [0.01, 1]},
]
search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=3, n_jobs=2).fit(X, y)

probability = search.predict_proba(X_test)[:, 1]
results = {
    "log loss of each setting": -search.cv_results_["mean_test_score"],
    "test ROC AUC": roc_auc_score(y_test, probability),
    "test Brier score": brier_score_loss(y_test, probability, pos_label=search.classes_[1]),
}
print("best setting:", search.best_params_)
for name, value in results.items():
    print(f"{name}: {value}")
