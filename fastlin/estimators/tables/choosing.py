"""The steps of a ``TableClassifier`` fit: a plain encoder on a sample, the search, and a fit on all rows."""

from typing import Any, NamedTuple

import numpy as np

from fastlin._data.classes import check_class_count, encode
from fastlin._data.columns.numerals import least_common_count
from fastlin._data.inputs import check_shape, is_stream
from fastlin._data.schema import BOOLEAN
from fastlin._data.streams.part_rows import require_weight
from fastlin._data.streams.parts import reduce_parts
from fastlin._data.streams.stream_set import as_parts
from fastlin._data.vectors import as_weights
from fastlin._runtime.blas import serial_blas
from fastlin._search.columns import read_candidates, weighted_spreads
from fastlin._search.crosses import CrossSearch, Limits
from fastlin._search.design import Design
from fastlin._search.sample import Sample
from fastlin._search.scores import Scores
from fastlin._search.search import search
from fastlin._tables.ids import DISTINCT_PER_BUCKET
from fastlin._tables.matching import NamedColumns
from fastlin._types import Array, Floats, Input
from fastlin.estimators.generative.count_nb import BernoulliNB
from fastlin.estimators.linear.logistic import LogisticRegression
from fastlin.estimators.tables.encoder import TableEncoder
from fastlin.estimators.tables.request import Request
from fastlin.estimators.tables.terms import Choice, first_strengths, terms_of

# With fewer rows, a hold-out could tell nothing from noise.
_LEAST_ROWS = 64
# With fewer words to a row, further rows may yet show that a column holds levels, so its kind stays open.
_SURELY_TEXT = 3
# Texts of up to this many words also get character n-grams, which help most and cost least there.
_SHORT_TEXT = 32


class Pair(NamedTuple):
    encoder: TableEncoder
    model: LogisticRegression
    holdout_loss: float | None


def fit_pair(settings: Any, X: Input, y: Input, weight: Input) -> Pair:
    """``settings`` has the parameters of a ``TableClassifier``."""
    sample = _sample(X, y, weight)
    rows = sample.rows()
    classes, codes = encode(rows.y)
    check_class_count(classes, len(codes), LogisticRegression._MOST_LONE_CLASSES)
    is_whole = len(codes) == sample.n_rows and not is_stream(X)
    frame = NamedColumns(table := X if is_whole else rows.columns)
    given = frame.names
    frame.spread()
    request = Request.of(settings, given, frame.names)
    encoder = _plain_encoder(settings, request, rows.preview())
    encoded = encoder.fit_transform(table)
    request.check(encoder, len(classes))
    choice = _choose(encoder, frame, encoded, codes, rows.weight, request, sample.n_rows)
    spreads = weighted_spreads(frame, _standardised(encoder), rows.weight) if sample.is_weighted else {}
    if (changes := choice.encoder_parameters(encoder)) or not is_whole:
        del encoded
        encoded = encoder.set_params(**changes).fit_transform(X)
    counts = None
    if choice.by_relevance:
        counts = BernoulliNB().fit(encoded, y, weight).feature_count_ / rows.weight.mean()
    model = LogisticRegression(**choice.model_parameters(encoder, request.signs, spreads, counts))
    return Pair(encoder, model.fit(encoded, y, weight), choice.loss)


def _sample(X: Input, y: Input, weight: Input) -> Sample:
    if is_stream(X):
        sample = reduce_parts(as_parts(X, y, weight), Sample.of_part)
        require_weight(sample is not None and sample.n_kept)
        return sample
    frame = NamedColumns(X)
    check_shape((frame.n_rows, len(frame.names)))
    return Sample.of(frame, y, as_weights(weight, frame.n_rows))


def _plain_encoder(settings: Any, request: Request, preview: Input) -> TableEncoder:
    """With n-grams, if a few of the rows show text. Naming those columns spares all rows the inference."""
    drop = list(() if settings.drop is None else settings.drop)
    if request.group is not None:
        drop.append(request.group)
    encoder = TableEncoder(settings.kinds, drop=drop or None, crosses=settings.crosses)
    seen = TableEncoder(encoder.kinds, drop=encoder.drop).fit(preview)
    texts = {name: seen.statistics_[name] for name, kind in seen.kinds_.items() if kind == "text"}
    if words := {name: found["words"] / found["count"] for name, found in texts.items() if found["count"]}:
        sure = {name: "text" for name, length in words.items() if length >= _SURELY_TEXT}
        characters = (3, 4) if max(words.values()) <= _SHORT_TEXT else None
        encoder.set_params(kinds={**(settings.kinds or {}), **sure}, word_ngrams=2, char_ngrams=characters)
    return encoder.set_output(transform="default")


def _standardised(encoder: TableEncoder) -> list[str]:
    numbers = {name: found for name, found in encoder.statistics_.items() if "mean" in found}
    return [name for name, found in numbers.items() if found["type"] != BOOLEAN and "clock" not in found]


@serial_blas
def _choose(
    encoder: TableEncoder,
    frame: NamedColumns,
    encoded: Any,
    y: Array,
    weight: Floats,
    request: Request,
    n_rows: int,
) -> Choice:
    """On a sample of ``n_rows`` rows, as a frame and as the plain encoder's output. y holds codes."""
    terms = terms_of(encoder, request.signs)
    n_scores = 1 if y.max() == 1 else int(y.max()) + 1
    holdout = request.hold_out(frame, y, encoded, n_scores)
    if len(y) < _LEAST_ROWS or not y.any():
        return Choice(first_strengths(terms))
    # The search takes each row for one observation, whatever the weights' unit.
    unit = float(weight.mean())
    scores = Scores(holdout, y, weight / unit, np.empty((0, 0, n_scores)))
    numbers, observed = read_candidates(frame, encoder.plans_, encoder.statistics_, request.signs)
    forced, most = [key for key in terms if type(key) is tuple], DISTINCT_PER_BUCKET * encoder.n_buckets
    limits = Limits(least_common_count(len(y)), most, n_rows, forced, request.forbidden)
    crosses = CrossSearch(observed, len(y), limits)
    is_timed = request.time is not None
    design, fit = search(Design(encoded, terms, scores), first_strengths(terms), numbers, crosses, is_timed)
    strengths = {key: float(strength * unit) for key, strength in fit.strengths.items()}
    loss = fit.scores.loss / float(holdout.is_held.sum(axis=0) @ scores.weight)
    return Choice(strengths, tuple(design.relevance), crosses.n_bins, loss)
