import itertools

import numpy as np
import pytest
from rng_twin import WORD, pcg32, splitmix, uniform_of
from scipy import stats

from sim import InputError
from sim.core import rng

KNOWN = [0xA15C02B7, 0x7B47F409, 0xBA1D3330, 0x83D2F293, 0xBFA4784B, 0xCBED606E]
SEEDED = ((109 + 42) * 6364136223846793005 + 109) % WORD  # pcg32_srandom(42, 54)


def test_known_answer_by_stepping_by_jumping_and_in_the_twin():
    state, stepped = SEEDED, []
    for _ in KNOWN:
        state, bits = rng.next_bits(np.uint64(state))
        stepped.append(bits)
    jumped = [rng.draw_at(np.uint64(SEEDED), rng.JUMP_LOW[j], rng.JUMP_HIGH[j]) for j in range(6)]
    assert stepped == jumped == list(itertools.islice(pcg32(SEEDED), 6)) == KNOWN


def test_splitmix_known_answer():
    assert splitmix(0) == 0xE220A8397B1DCDAF


def test_uniforms_match_the_twin_across_blocks():
    expected = [int(uniform_of(7, "a", 2, i) * 2**24) / 2**24 for i in range(1000, 2100)]
    assert rng.uniforms(7, "a", 1100, slot=2, start=1000).tolist() == expected


N = 4000
NEIGHBOURS = {
    "seeds": lambda i: rng.uniforms(i, "a", 1)[0],
    "names": lambda i: rng.uniforms(1, f"a{i}", 1)[0],
    "slots": lambda i: rng.uniforms(1, "a", 1, slot=i)[0],
    "blocks": lambda i: rng.uniforms(1, "a", 1, start=i * rng.BLOCK)[0],
    "trajectories": lambda i: rng.uniforms(1, "a", 1, start=i)[0],
    "replicates": lambda i: rng.uniforms(rng.derive(1, i), "a", 1)[0],
}


@pytest.mark.parametrize("first_draw", NEIGHBOURS.values(), ids=NEIGHBOURS)
def test_neighbours_are_uniform_and_uncorrelated(first_draw):
    draws = np.array([first_draw(i) for i in range(N)])
    assert abs(np.corrcoef(draws[:-1], draws[1:])[0, 1]) < 4 / np.sqrt(N)
    assert stats.kstest(draws, "uniform").pvalue > 1e-4


def test_whole_streams_are_uncorrelated():
    n = 100_000
    streams = [rng.uniforms(s, name, n, slot=k) for s in (1, 2) for name in "ab" for k in (0, 1)]
    assert np.abs(np.corrcoef(streams) - np.eye(8)).max() < 4.5 / np.sqrt(n)


@pytest.mark.parametrize("seed", [-1, 2**64, 1.5, True])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(InputError, match="seed"):
        rng.uniforms(seed, "a", 1)
