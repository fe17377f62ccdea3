"""Named, independent streams of PCG32, a 64-bit LCG with a permuted output.

    state' = state · MULTIPLIER + INCREMENT  (mod 2⁶⁴)
    output = rotr32(((state >> 18) ^ state) >> 27, state >> 59)

A stream starts from a hash of the seed, the stream's name, a slot (such as the rubric's number)
and an index. There are two ways to use one, and in both, no draw depends on any other stream:

- Across trajectories: the index is a block of BLOCK trajectories, and trajectory j of the block
  takes draw j. `draw_at` jumps straight to it, so a loop over j vectorises. `uniforms` does this.
- Along a trajectory: the index is the trajectory, and `next_uniform` steps through its draws.
"""

import functools
import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core import blake
from sim.core.errors import check_range
from sim.core.jit import kernel, rotate_right, step

MULTIPLIER = np.uint64(6364136223846793005)
INCREMENT = np.uint64(109)  # sequence 54, that of PCG's published known answer
BLOCK = 1024
MAX_SEED = 2**64 - 1
_MANY_SEEDS = 32

u32, u64 = np.uint32, np.uint64


def derive(seed: int, *labels: str | int) -> int:
    """A seed of its own for a replicate, a family or any other named part of a run."""
    text = "\0".join(map(str, (seed, *labels)))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little")


def derive_each(seeds: NDArray[np.uint64], *labels: str | int) -> NDArray[np.uint64]:
    """`derive` for many seeds at once."""
    ending = "".join(f"\0{label}" for label in labels).encode()
    if len(seeds) < _MANY_SEEDS or len(ending) > blake.LONGEST_ENDING:
        return np.array([derive(seed, *labels) for seed in seeds.tolist()], u64)
    return blake.hash_numbers(np.ascontiguousarray(seeds), np.frombuffer(ending, np.uint8))


@functools.lru_cache(1024)
def stream_key(name: str) -> np.uint64:
    """A stream's name as a number that kernels can use."""
    return u64(derive(0, "stream", name))


def checked_seed(seed: int) -> np.uint64:
    return u64(check_range("seed", seed, 0, MAX_SEED))


@step
def _mix(value: np.uint64) -> np.uint64:
    """SplitMix64's output function: each input bit flips half of the output's."""
    value = value + u64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> u64(30))) * u64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> u64(27))) * u64(0x94D049BB133111EB)
    return value ^ (value >> u64(31))


@step
def start_state(seed: np.uint64, key: np.uint64, slot: int, index: int) -> np.uint64:
    return _mix(_mix(_mix(_mix(seed) ^ key) ^ u64(slot)) ^ u64(index))


@step
def _permute(high: np.uint32, low: np.uint32) -> np.uint32:
    """PCG32's output from the state's halves: in 32 bits, a vector holds twice the lanes."""
    shifted = u32(u32(high << u32(5)) | u32(low >> u32(27))) ^ u32(high >> u32(13))
    return u32(rotate_right(u32(shifted), u32(high >> u32(27))))


@step
def next_bits(state: np.uint64) -> tuple[np.uint64, np.uint32]:
    """The next state, and 32 random bits."""
    return state * MULTIPLIER + INCREMENT, _permute(u32(state >> u64(32)), u32(state))


@step
def to_uniform(bits: np.uint32) -> np.float32:
    """The top 24 bits as a number in [0, 1), exact in float32."""
    return np.float32(np.int32(bits >> u32(8))) * np.float32(2.0**-24)


@step
def to_uniform_pair(bits: np.uint32) -> tuple[np.float32, np.float32]:
    """Two numbers from one draw, each led by its own 16 bits.

    Each is exactly uniform; the other's bits only break ties, one time in 65,536.
    """
    return to_uniform(bits), to_uniform(rotate_right(u32(bits), u32(16)))


@step
def next_uniform(state: np.uint64) -> tuple[np.uint64, np.float32]:
    state, bits = next_bits(state)
    return state, to_uniform(bits)


def _jumps() -> NDArray[np.uint32]:
    """G(j) = 1 + M + … + M^(j−1), as rows of low and high halves."""
    sums = [0]
    for _ in range(BLOCK - 1):
        sums.append((sums[-1] * int(MULTIPLIER) + 1) % 2**64)
    return np.array([[value % 2**32 for value in sums], [value >> 32 for value in sums]], u32)


JUMP_LOW, JUMP_HIGH = _jumps()
_JUMP_LOW_PAIRS = JUMP_LOW.view(u64)


@step
def draw_at(state: np.uint64, jump_low: Any, jump_high: Any) -> np.uint32:
    """Draw j after `state`, given JUMP_LOW[j] and JUMP_HIGH[j].

    After j steps the state is state + G(j) · stride, where stride is the first step's change.
    """
    stride = state * MULTIPLIER + INCREMENT - state
    stride_low, stride_high = u32(stride), u32(stride >> u64(32))
    partial = u64(jump_low) * u64(stride_low) + state
    high = u32(partial >> u64(32)) + u32(jump_low * stride_high) + u32(jump_high * stride_low)
    return _permute(u32(high), u32(partial))


@step
def fill_bits(out: NDArray[np.uint32], n: int, state: np.uint64) -> None:
    """The first n draws of a block, for an even n. It is `draw_at` without vector shuffles.

    The products' high halves are worked out for two neighbours at once, in one 64-bit word.
    """
    stride = state * MULTIPLIER + INCREMENT - state
    stride_low, stride_high = u32(stride), u32(stride >> u64(32))
    pairs = out.view(u64)
    for j in range(n // 2):
        even = u64(u32(_JUMP_LOW_PAIRS[j])) * u64(stride_low) + state
        odd = (_JUMP_LOW_PAIRS[j] >> u64(32)) * u64(stride_low) + state
        pairs[j] = even >> u64(32) | odd & u64(0xFFFFFFFF00000000)
    for j in range(n):
        high = out[j] + u32(JUMP_LOW[j] * stride_high) + u32(JUMP_HIGH[j] * stride_low)
        out[j] = _permute(u32(high), u32(u32(JUMP_LOW[j] * stride_low) + u32(state)))


@step
def fill_uniform(out: NDArray[Any], state: np.uint64, first: int) -> None:
    """Draws first, first + 1, … of one block."""
    low, high = JUMP_LOW[first:], JUMP_HIGH[first:]
    for j in range(len(out)):
        out[j] = to_uniform(draw_at(state, low[j], high[j]))


@kernel
def fill_streams(
    out: NDArray[np.float64], seeds: NDArray[np.uint64], key: np.uint64, slot: int, start: int
) -> None:
    """out[i, j, k] is the draw of trajectory start + j from the stream of seeds[i, k]."""
    groups, count, width = out.shape
    flat, drawn = out.reshape(-1), np.empty(BLOCK)
    for i in range(groups):
        done = 0
        while done < count:
            block, first = divmod(start + done, BLOCK)
            n = min(BLOCK - first, count - done)
            for k in range(width):
                state = start_state(seeds[i, k], key, slot, block)
                target = flat[(i * count + done) * width + k :]
                fill_uniform(target[:n] if width == 1 else drawn[:n], state, first)
                for j in range(n if width > 1 else 0):
                    target[u64(j * width)] = drawn[j]
            done += n


def uniforms(seed: int, name: str, n: int, *, slot: int = 0, start: int = 0) -> NDArray[np.float64]:
    """One draw in [0, 1) from the stream `name` for each of trajectories start … start + n − 1.

    Args:
        seed: The seed that your `simulate` or `measure` was given.
        name: The stream's name. Give each mechanism its own.
        n: How many trajectories.
        slot: Gives further independent streams of one name, such as one for each rubric.
        start: The number of the first trajectory.
    """
    out = np.empty(n)
    seeds, start = np.array([[checked_seed(seed)]]), check_range("start", start, 0, 2**62)
    fill_streams(out.reshape(1, n, 1), seeds, stream_key(name), slot, start)
    return out
