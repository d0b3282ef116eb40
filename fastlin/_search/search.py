"""The order of the search. It starts from the plain model, and keeps a change only if it pays."""

from collections.abc import Hashable, Mapping

from fastlin._search.bases import BasisCandidates, find_bases
from fastlin._search.crosses import CrossSearch
from fastlin._search.design import Addition, Design, Fit, Strengths
from fastlin._search.strengths import drifting_terms, fit_without_drift, scale_each, scale_together

_ROUNDS, _MOST_CROSSES = 3, 24
# Another round is worth its time only if the last one took this share off the loss.
_GOOD_ROUND = 3e-3


def search(
    design: Design,
    strengths: Strengths,
    numbers: Mapping[str, BasisCandidates],
    crosses: CrossSearch,
    is_timed: bool,
) -> tuple[Design, Fit]:
    """The best design and its fit. ``is_timed`` says that the held-out rows are the latest."""
    drifting = drifting_terms(design) if is_timed else []
    fit = scale_each(design, fit_without_drift(design, strengths, drifting))
    suppressed = {key for key in drifting if fit.strengths[key] != strengths[key]}
    numbers = {name: number for name, number in numbers.items() if name not in suppressed}
    texts = [key for key, term in design.terms.items() if term.is_text]
    # With more classes, one factor for all of an n-gram's weights gains little.
    if texts and fit.weights.shape[2] == 1:
        trial = (adaptive := design.by_relevance(texts)).fit(fit.strengths, fit)
        if trial.scores.improves_on(fit.scores, fit.scores.holdout.chance_gain(1), 2):
            design, fit = adaptive, trial
    for family in filter(None, (texts, [key for key in strengths if key not in texts])):
        fit = scale_together(design, fit, family)
    design, fit = _with(design, fit, find_bases(numbers, fit.scores))
    if curves := [key for key, term in design.terms.items() if not (key in strengths or term.is_one_hot)]:
        fit = scale_together(design, fit, curves)
    if is_timed:
        crosses.exclude_drifting(fit.scores.holdout)
    room = _MOST_CROSSES
    for _ in range(_ROUNDS):
        loss, additions = fit.scores.loss, crosses.find(fit.scores, room)
        (design, fit), room = _with(design, fit, additions), room - len(additions)
        if not room or fit.scores.loss > (1 - _GOOD_ROUND) * loss:
            break
    return design, fit


def _with(design: Design, fit: Fit, additions: Mapping[Hashable, Addition]) -> tuple[Design, Fit]:
    """With these terms, if they also pay once all the weights are fitted together."""
    if not additions:
        return design, fit
    larger, trial = design.extended(fit, additions)
    trial = scale_each(larger, trial)
    return (larger, trial) if trial.scores.improves_on(fit.scores, 0, 1) else (design, fit)
