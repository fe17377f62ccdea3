"""BLAKE2b (RFC 7693) of many short messages at once, for `rng.derive_each`.

Each message is a number's decimal digits and a common ending, and fits one block. Each lane of
the arrays hashes one message, so the rounds vectorise.
"""

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import kernel, rotate_right, step

u64 = np.uint64
Words = NDArray[np.uint64]
Bytes = NDArray[np.uint8]

LONGEST_ENDING = 128 - len(str(2**64))
_LANES = 64
_START = np.array(
    [
        *(0x6A09E667F3BCC908, 0xBB67AE8584CAA73B, 0x3C6EF372FE94F82B, 0xA54FF53A5F1D36F1),
        *(0x510E527FADE682D1, 0x9B05688C2B3E6C1F, 0x1F83D9ABFB41BD6B, 0x5BE0CD19137E2179),
    ],
    u64,
)
_FIRST_WORD = _START[0] ^ u64(0x01010008)  # no key, and a digest of 8 bytes
_ORDERS = np.array(
    [
        [int(digit, 16) for digit in order]
        for order in (
            *("0123456789abcdef", "ea489fd61c02b753", "b8c052fdae367194", "7931dcbe265a40f8"),
            *("905724afe1bc683d", "2c6a0b834d75fe19", "c51fed4a0763928b", "db7ec13950f4862a"),
            *("6fe9b308c2d714a5", "a2847615fb9e3cd0"),
        )
    ]
)


@step
def _load(message: Words, lane: int, number: np.uint64, ending: Bytes, block: Words) -> int:
    """Put one message in its lane, and return how many digits it has."""
    digits, power = 1, u64(10)
    while digits < 20 and number >= power:
        digits, power = digits + 1, power * u64(10)
    text = block.view(np.uint8)
    for word in range(16):
        block[word] = 0
    for place in range(digits - 1, -1, -1):
        text[place], number = u64(ord("0")) + number % u64(10), number // u64(10)
    for place in range(len(ending)):
        text[digits + place] = ending[place]
    for word in range(16):
        message[word, lane] = block[word]
    return digits


@step
def _mix(a: Words, b: Words, c: Words, d: Words, x: Words, y: Words) -> None:
    for j in range(_LANES):
        p = a[j] + b[j] + x[j]
        s = rotate_right(d[j] ^ p, u64(32))
        r = c[j] + s
        q = rotate_right(b[j] ^ r, u64(24))
        p += q + y[j]
        s = rotate_right(s ^ p, u64(16))
        r += s
        a[j], b[j], c[j], d[j] = p, rotate_right(q ^ r, u64(63)), r, s


@kernel
def hash_numbers(numbers: Words, ending: Bytes) -> Words:
    """For each number, the 8-byte digest of its digits followed by `ending`."""
    digests, block = np.empty(len(numbers), u64), np.empty(16, u64)
    message, state = np.zeros((16, _LANES), u64), np.empty((16, _LANES), u64)
    for first in range(0, len(numbers), _LANES):
        count = min(_LANES, len(numbers) - first)
        for word in range(16):
            state[word, :] = _START[word % 8]
        state[0, :], state[14, :] = _FIRST_WORD, ~_START[6]
        for lane in range(count):
            digits = _load(message, lane, numbers[first + lane], ending, block)
            state[12, lane] ^= u64(digits + len(ending))
        for turn in range(12):
            order = _ORDERS[turn % 10]
            for i in range(8):
                slant = i // 4  # four columns, then four diagonals
                b, c, d = 4 + (i + slant) % 4, 8 + (i + 2 * slant) % 4, 12 + (i + 3 * slant) % 4
                x, y = message[order[2 * i]], message[order[2 * i + 1]]
                _mix(state[i % 4], state[b], state[c], state[d], x, y)
        for lane in range(count):
            digests[first + lane] = _FIRST_WORD ^ state[0, lane] ^ state[8, lane]
    return digests
