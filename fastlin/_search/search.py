"""The order of the search. It starts from the plain model, and keeps a change only if it pays."""

from collections.abc import Collection, Hashable, Mapping

from fastlin._search.bases import Number, find_bases
from fastlin._search.crosses import CrossSearch
from fastlin._search.design import Addition, Design, Fit, Strengths
from fastlin._search.strengths import scale_each, scale_together

_ROUNDS, _MOST_CROSSES = 3, 24
# Another round is worth its time only if the last one took this share off the loss.
_GOOD_ROUND = 3e-3


def search(
    design: Design,
    strengths: Strengths,
    texts: Collection[Hashable],
    numbers: Mapping[str, Number],
    crosses: CrossSearch,
) -> Fit:
    """The best fit. Its strengths tell which terms it has."""
    fit = scale_each(design, design.fit(strengths))
    for family in (texts, [key for key in strengths if key not in texts]):
        fit = scale_together(design, fit, family) if family else fit
    design, fit = _with(design, fit, find_bases(numbers, fit.scores))
    if curves := [key for key, term in design.terms.items() if not (key in strengths or term.is_one_hot)]:
        fit = scale_together(design, fit, curves)
    room = _MOST_CROSSES
    for _ in range(_ROUNDS):
        loss, additions = fit.scores.loss, crosses.find(fit.scores, room)
        (design, fit), room = _with(design, fit, additions), room - len(additions)
        if not room or fit.scores.loss > (1 - _GOOD_ROUND) * loss:
            break
    return fit


def _with(design: Design, fit: Fit, additions: Mapping[Hashable, Addition]) -> tuple[Design, Fit]:
    """With these terms, if they also pay once all the weights are fitted together."""
    if not additions:
        return design, fit
    larger, trial = design.extended(fit, additions)
    trial = scale_each(larger, trial)
    return (larger, trial) if trial.scores.improves_on(fit.scores, 0, 1) else (design, fit)
