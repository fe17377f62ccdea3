"""What a world may know of its success rates without simulating."""

from collections.abc import Collection, Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Values = Mapping[str, NDArray[Any]]
"""For each parameter that differs from the world's own, its value in each draw."""


class Quadrature(Protocol):
    """What `World._quadrature` gives. Its results have the same bits on every CPU."""

    def expected(self, statistic: str, values: Values) -> Floats | None:
        """The statistic over endless tasks, in each draw; or None if it must be simulated."""

    def levels(self, free: Collection[str]) -> list[str]:
        """Those of the free parameters that each set the success rate of some of the tasks."""

    def solve(self, rates: Values, values: Values) -> dict[str, Floats]:
        """The values of the `levels` that give their tasks these success rates, with no budget."""
