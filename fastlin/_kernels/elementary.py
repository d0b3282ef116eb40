"""exp and log1p as branch-free polynomials. The library's versions are scalar calls that stop vectorising."""

import math

import numpy as np

from fastlin._kernels.jit import ordered_inline

_LOG2_E = 1 / math.log(2)
# log(2) in two parts; the first has so few bits that its product with an exponent is exact.
_LN2_HIGH = 0.693145751953125
_LN2_LOW = 1.4286068203094172321e-6
_SMALLEST_EXPONENT = -708.0
# Adding 2^52 leaves a small whole number in the low bits of a float64.
_TWO_52 = 2.0**52
_TWO_52_BITS = 0x433 << 52
_SQRT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))


@ordered_inline
def exp_nonpositive(x: float) -> float:
    """exp(x) for x <= 0, to 3e-16 relative; 0 below -708; NaN for NaN."""
    clamped = _SMALLEST_EXPONENT if x < _SMALLEST_EXPONENT else x
    k = np.rint(clamped * _LOG2_E)
    r = clamped - k * _LN2_HIGH - k * _LN2_LOW
    series = 0.0
    for coefficient in _EXP_SERIES:
        series = series * r + coefficient
    two_to_k = np.int64(np.float64(k + (_TWO_52 + 1023)).view(np.int64) << 52).view(np.float64)
    return 0.0 if x < _SMALLEST_EXPONENT else series * two_to_k


@ordered_inline
def log1p_nonnegative(x: float) -> float:
    """log(1 + x) for finite x >= 0, to 5e-16 relative; NaN for NaN."""
    # 1 + x = 2^k m with m near 1, and log m = 2 atanh((m - 1) / (m + 1)).
    bits = np.float64(1.0 + x).view(np.int64)
    k = (bits - _SQRT_HALF_BITS) >> 52
    m = np.int64(bits - (k << 52)).view(np.float64)
    m_less_1 = x if k == 0 else m - 1.0  # x itself has digits that 1 + x lost.
    s = m_less_1 / (2.0 + m_less_1)
    series = 0.0
    for coefficient in _ATANH_SERIES:
        series = series * (s * s) + coefficient
    exponent = np.int64(k | _TWO_52_BITS).view(np.float64) - _TWO_52
    return exponent * math.log(2) + series * s + 0.0 * x
