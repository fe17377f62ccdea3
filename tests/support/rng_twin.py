"""PCG32 and the streams' start states in plain Python integers."""

import functools

import numpy as np
from scipy.special import ndtri

from sim.core.rng import BLOCK, stream_key

WORD = 2**64


def pcg32(state, increment=109):
    while True:
        shifted, rotation = (((state >> 18) ^ state) >> 27) % 2**32, state >> 59
        yield (shifted >> rotation | shifted << (32 - rotation)) % 2**32
        state = (state * 6364136223846793005 + increment) % WORD


def splitmix(value):
    value = (value + 0x9E3779B97F4A7C15) % WORD
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % WORD
    value = (value ^ value >> 27) * 0x94D049BB133111EB % WORD
    return value ^ value >> 31


def start_of(seed, name, slot, index):
    return splitmix(splitmix(splitmix(splitmix(seed) ^ int(stream_key(name))) ^ slot) ^ index)


@functools.lru_cache(1024)
def _stream(seed, name, slot, block):
    return pcg32(start_of(seed, name, slot, block)), []


def uniform_of(seed, name, slot, trajectory):
    """The trajectory's draw from a stream, as its 32 bits over 2³²."""
    generator, drawn = _stream(seed, name, slot, trajectory // BLOCK)
    while len(drawn) <= trajectory % BLOCK:
        drawn.append(next(generator))
    return drawn[trajectory % BLOCK] / 2**32


def pair_of(seed, name, slot, trajectory):
    """Two 24-bit uniforms from one draw; the second reads it with its halves swapped."""
    word = int(uniform_of(seed, name, slot, trajectory) * 2**32)
    return [np.float32((bits >> 8) / 2**24) for bits in (word, word >> 16 | word % 2**16 << 16)]


_QUANTILES = ndtri((np.arange(4096) + 0.5) / 4096)
NORMAL = np.float32(np.rint(_QUANTILES / _QUANTILES.std() * 2**16) / 2**16)


def normal_of(seed, name, slot, trajectory):
    return NORMAL[int(uniform_of(seed, name, slot, trajectory) * 4096)]


def exp32(x):
    """2ⁿ times a polynomial of the rest, rounded to float32 at every step."""
    f32 = np.float32
    power = np.clip(f32(x) * f32(1.44269504), -120, 120)
    r = power - np.rint(power)
    high_terms = f32(0.240241) + f32(0.05590643) * r + f32(0.009582853) * (r * r)
    return np.ldexp(1 + f32(0.6931242) * r + r * r * high_terms, int(np.rint(power)))
