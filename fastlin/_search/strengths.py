"""Choosing the L2 strengths of a design's terms by the held-out loss."""

from collections.abc import Collection, Hashable

import numpy as np
import scipy.sparse as sp

from fastlin._search.design import Design, Fit, Strengths

_STEP, _MOST_STEPS = 3.0, 8
# A smaller share of the loss is not worth another fit.
WORTHWHILE = 5e-4
# In log-likelihood. Where the held-out rows are separable, every weaker penalty gains a little.
_LEAST_STEP_GAIN = 1.0
_FACTORS = 3.0 ** np.array([-2, -1, -0.5, 0.5, 1, 2, 3, 5])
# Times the number of rows, this L2 strength holds a term's weights at nearly 0.
_SUPPRESSING_STRENGTH = 1e4


def drifting_terms(design: Design) -> list[Hashable]:
    """Those of numbers and dates whose mean in the held-out rows is over a standard deviation away."""
    keys = [key for key, term in design.terms.items() if not (term.is_one_hot or term.is_text)]
    trained, held = sp.csr_array(design.trained[0]), sp.csr_array(design.held[0])
    mean = trained.mean(axis=0)
    is_far = np.square(held.mean(axis=0) - mean) > trained.power(2).mean(axis=0) - mean * mean + 1e-9
    return [key for key in keys if is_far[design.columns(key)].any()]


def fit_without_drift(design: Design, strengths: Strengths, drifting: Collection[Hashable]) -> Fit:
    """A drifting term must extrapolate, so it gets weights only if they clearly lower the held-out loss."""
    fit = design.fit(strengths | dict.fromkeys(drifting, _SUPPRESSING_STRENGTH * design.trained[0].shape[0]))
    for key in drifting:
        trial = design.fit(fit.strengths | {key: strengths[key]}, fit)
        if trial.scores.improves_on(fit.scores, fit.scores.holdout.chance_gain(len(drifting)), 2):
            fit = trial
    return fit


def scale_together(design: Design, fit: Fit, keys: Collection[Hashable]) -> Fit:
    """Multiply these terms' strengths by one factor, for as long as the loss falls."""

    def scaled(start: Fit, factor: float) -> Fit:
        return design.fit(start.strengths | {key: start.strengths[key] * factor for key in keys}, start)

    best, least = fit, max(WORTHWHILE * fit.scores.loss, _LEAST_STEP_GAIN)
    # Text more often wants the weaker penalty, and each wrong try costs a fit.
    is_text = all(design.terms[key].is_text for key in keys)
    for factor in (1 / _STEP, _STEP) if is_text else (_STEP, 1 / _STEP):
        gain = 0.0
        for _ in range(_MOST_STEPS):
            trial = scaled(best, factor)
            earlier, gain = gain, best.scores.loss - trial.scores.loss
            best = trial if gain > _LEAST_STEP_GAIN else best
            if gain < max(least, earlier / 3):  # The next step would then pass the minimum.
                break
        if best is not fit:
            break
    return best if best.scores.improves_on(fit.scores, fit.scores.holdout.chance_gain(1), 1) else fit


def scale_each(design: Design, fit: Fit) -> Fit:
    """Give each one-hot term the strength that would be best if the other terms kept their weights.

    Its Hessian is diagonal, so its weights under another strength follow from those that it has.
    """
    if not any(term.is_one_hot for term in design.terms.values()):
        return fit
    scores, widths = fit.scores, [term.width for term in design.terms.values()]
    owners, l2 = np.repeat(np.arange(len(widths)), widths), design.by_column(fit.strengths)
    is_wanted = np.repeat([term.is_one_hot for term in design.terms.values()], widths)
    owners, l2, gains = owners[is_wanted], l2[is_wanted, None], np.zeros((len(_FACTORS), len(widths)))
    for split, (derivatives, weights) in enumerate(zip(scores.derivatives, fit.weights, strict=True)):
        of_trained, of_held = (
            derivatives[own[split]] for own in (scores.holdout.trained, scores.holdout.held)
        )
        trained = (design.trained[split].T @ of_trained[:, weights.shape[1] :])[is_wanted]
        residual, curvature = np.split((design.held[split].T @ of_held)[is_wanted], 2, axis=1)
        weights = weights[:-1][is_wanted]
        for own, factor in zip(gains, _FACTORS, strict=True):
            steps = weights * (l2 * (1 - factor) / (trained + l2 * factor))
            own += np.bincount(owners, (steps * (residual - steps * curvature / 2)).sum(axis=1), len(widths))
    is_moved = gains.max(axis=0) > scores.holdout.chance_gain(1)
    if gains.max(axis=0)[is_moved].sum() < WORTHWHILE * scores.loss:
        return fit
    factors = np.where(is_moved, _FACTORS[gains.argmax(axis=0)], 1.0)
    strengths = {key: fit.strengths[key] * f for key, f in zip(design.terms, factors.tolist(), strict=True)}
    trial = design.fit(strengths, fit)
    return trial if trial.scores.improves_on(scores, 0, 1) else fit
