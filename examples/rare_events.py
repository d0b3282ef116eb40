"""Which flights will be cancelled? A rare event, a threshold chosen by its costs, and how sure the result is.

    python examples/rare_events.py flights.csv.zip

The table is nycflights13; docs/reference.md says where it is published. Reading it needs pandas.
"""

import sys

import pandas as pd
from sklearn.pipeline import make_pipeline

from fastlin import LogisticRegression, TableEncoder, metrics

FALSE_ALARM, MISS = 1, 20
# Only what the timetable says. The actual times and delays would give the answer away.
KNOWN = ["month", "time_hour", "sched_dep_time", "carrier", "origin", "dest", "distance"]

flights = pd.read_csv(sys.argv[1])
X, cancelled = flights[KNOWN], flights["dep_time"].isna()
# One storm cancels many flights, so a day's rows stay together.
train, tune, test = flights["day"] <= 18, flights["day"].between(19, 24), flights["day"] > 24

encoder = TableEncoder(kinds={"month": "category", "time_hour": "date"})
# No class weights or resampling: the probabilities stay true, and the costs set the threshold.
model = make_pipeline(encoder, LogisticRegression()).fit(X[train], cancelled[train])


def ranking_of(rows: pd.Series) -> metrics.Ranking:
    return metrics.Ranking(cancelled[rows], model.predict_proba(X[rows])[:, 1])


threshold = ranking_of(tune).lowest_cost([[0, FALSE_ALARM], [MISS, 0]]).threshold


def cost_per_flight(ranking: metrics.Ranking) -> float:
    point = ranking.counts_at(threshold)
    return (FALSE_ALARM * point.fp + MISS * point.fn) / (point.tp + point.fp + point.fn + point.tn)


ranking = ranking_of(test)
point = ranking.counts_at(threshold)
intervals = {
    "ROC AUC": ranking.roc_auc_interval(),
    "recall": metrics.wilson_interval(point.tp, point.tp + point.fn),
    "cost per flight": ranking.bootstrap(cost_per_flight, random_state=0),
}
print(f"Warn from a probability of {threshold:.4f}. On {test.sum():,} other flights:")
for name, (estimate, low, high) in intervals.items():
    print(f"{name:<16} {estimate:.3f} (95%: {low:.3f} to {high:.3f})")
print(f"Never warning costs {MISS * cancelled[test].mean():.3f} per flight.")
print("The limits take flights as independent, so they leave out the luck of the weather.")
