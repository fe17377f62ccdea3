"""What a trajectory spends. Each step rereads the context, so that may grow faster than steps:

    cost = step_cost · steps^(1 + cost_growth)

Tokens and seconds follow the same law, each with its own two parameters.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sim.core.jit import kernel
from sim.core.portable import exp32, log32

PARAMETERS = {name: (f"step_{name}", f"{name}_growth") for name in ("cost", "tokens", "seconds")}
"""For each column, the names of its price and its growth."""


def spent(
    steps: NDArray[np.uint32], values: Mapping[str, Any], tables: int
) -> dict[str, NDArray[np.float64]]:
    """The columns that have a price. A parameter has one value, or one for each table."""
    columns = {}
    for name, (price, growth) in PARAMETERS.items():
        if isinstance(values[price], np.ndarray) or values[price]:
            prices, growths = (np.full(tables, values[key], float) for key in (price, growth))
            columns[name] = _power_law(steps.reshape(tables, -1), prices, growths).ravel()
    return columns


@kernel
def _power_law(
    steps: NDArray[np.uint32], prices: NDArray[np.float64], growths: NDArray[np.float64]
) -> NDArray[np.float64]:
    amounts, factors = np.empty(steps.shape), np.empty(1024, np.float32)
    for table in range(len(steps)):
        price, growth = prices[table], np.float32(growths[table])
        # Three short loops over a part run faster than one long one.
        for start in range(0, steps.shape[1], len(factors)):
            taken, target = steps[table, start : start + len(factors)], amounts[table, start:]
            for j in range(len(taken)):
                factors[j] = growth * log32(max(np.float32(np.int32(taken[j])), np.float32(1)))
            for j in range(len(taken)):
                factors[j] = exp32(factors[j])
            for j in range(len(taken)):
                target[j] = price * np.int32(taken[j]) * factors[j]
    return amounts
