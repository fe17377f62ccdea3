"""Normal draws, exp, log and the logistic, with the same bits on every CPU.

Libraries' exp and log differ in the last place between machines, so these use only + − × ÷.
"""

import decimal
import functools
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import kernel, step

Floats = NDArray[np.float64]
f32 = np.float32


def normal_quantiles(n: int) -> Floats:
    """n evenly spaced quantiles with mean 0 and SD 1, rounded far above any library's error."""
    quantiles = np.array([NormalDist().inv_cdf((i + 0.5) / n) for i in range(n)])
    return np.asarray(np.rint(quantiles / (quantiles.std() or 1) * 2**16) / 2**16)


NORMAL = normal_quantiles(2**12)
NORMAL32 = NORMAL.astype(f32)


@step
def to_normal(bits: np.uint32) -> np.float32:
    """A standard normal draw from the top 12 of 32 random bits."""
    return f32(NORMAL32[np.uint32(bits >> np.uint32(20))])


@step
def exp32(x: np.float32) -> np.float32:
    """eˣ = 2ⁿ·2ʳ with |r| ≤ ½, to a relative error under 10⁻⁵. It vectorises."""
    power = min(max(x * f32(1.44269504), f32(-120)), f32(120))
    # Adding 1.5·2²³ rounds to a whole number n, and leaves n in the sum's lowest bits.
    shifted = f32(power + f32(1.5 * 2**23))
    r = power - (shifted - f32(1.5 * 2**23))
    square = r * r
    high_terms = f32(0.240241) + f32(0.05590643) * r + f32(0.009582853) * square
    two_to_r = f32(f32(1) + f32(0.6931242) * r + square * high_terms)  # a minimax fit
    added_exponent = np.int32(shifted.view(np.int32) << np.int32(23))
    return f32(np.int32(two_to_r.view(np.int32) + added_exponent).view(np.float32))


@step
def log32(x: np.float32) -> np.float32:
    """ln(2ⁿ·m) with √½ ≤ m < √2, for a positive x, to an error under 10⁻⁵. It vectorises."""
    bits = f32(x).view(np.int32)
    exponent = np.int32(np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23))  # the bits of √½
    m = np.int32(bits - np.int32(exponent << np.int32(23))).view(np.float32)
    s = (m - f32(1)) / (m + f32(1))
    square = s * s
    return f32(
        f32(exponent) * f32(0.69314718) + s * (f32(2) + square * (f32(2 / 3) + square * f32(0.4)))
    )


@step
def lognormal_factor(sd: np.float32, bits: np.uint32) -> np.float32:
    """A factor with mean 1, whose logarithm has the standard deviation `sd`."""
    return exp32(sd * (to_normal(bits) - f32(0.5) * sd))


@functools.lru_cache(2**16)
def log(x: float) -> float:
    """The decimal module rounds correctly, and so alike everywhere."""
    return float(decimal.Decimal(x).ln(decimal.Context(prec=20)))


@kernel
def make_normal(draws: Floats) -> None:
    """Turn uniform draws into normal ones, in place."""
    for i in range(len(draws)):
        draws[i] = NORMAL[np.uint32(draws[i] * len(NORMAL))]


@step
def _exp(x: float) -> float:
    """Taylor's series at x / 256, squared eight times. A logit of ±50 is as good as infinite."""
    small, value = min(max(x, -50.0), 50.0) / 256, 1.0
    for term in range(10, 0, -1):
        value = 1 + value * small * (1 / term)
    for _ in range(8):
        value *= value
    return value


@kernel
def _fill_exp(values: Floats) -> None:
    for i in range(len(values)):
        values[i] = _exp(values[i])


def exp(x: Any) -> Floats:
    values = np.array(x, np.float64, order="C")
    _fill_exp(values.reshape(-1))
    return values


def logistic(logit: Floats) -> Floats:
    return 1 / (1 + exp(-logit))
