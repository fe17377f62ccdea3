"""The web world: agents walk a task's reference path, and meet or miss its requirements.

A task of reference length L has K = ⌈L/2⌉ requirements, number j due at step min(2j, L).

    P(stuck at a step)         = dead_end · (1 − recover)    recover = repair = 0 if greedy
    P(requirement is violated) = slip · (1 − repair), or 1 if it is stuck by its due step
    steps = s + Poisson(wander · s) + detour_steps · (recoveries + repairs) + loop

Here s counts the reference steps walked, and a stuck trajectory's loop is geometric. A task's
lasting difficulty, exp(task_sd·z), multiplies the odds of dead_end and slip. With V violations,

    P(a labeller passes it) = overlook^V        P(the probe solves the task) = probe^K
"""

import functools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from sim.core.errors import check_range
from sim.core.parallel import Progress, no_progress, ordered_map, spans
from sim.core.rng import BLOCK
from sim.legacy.overrides import as_kernel_sees, replaces, require_own_tasks, require_same_outcomes
from sim.model import MAX_TRAJECTORIES, World, parameter, probability
from sim.model.batch import Batch, Piece
from sim.model.params import numeric_records
from sim.model.stage import in_task_order, trial_seeds
from sim.model.trajectories import Trajectories
from sim.model.world import Staged
from sim.worlds.web.kernel import COUNTS, FLAGS, MAX_LENGTH, MAX_LOOP, run_tables
from sim.worlds.web.poisson import poisson_tables
from sim.worlds.web.tally import AGENTS, DIFFICULTIES, SELECTIONS, STATISTICS, Tally

if TYPE_CHECKING:
    import pandas as pd

_BENCHMARKS = {
    "deep": {range(2, 6): 83, range(6, 11): 143, range(11, 17): 74},
    "shallow": {range(1, 5): 1},
}
_LONGEST_EASY_AND_MEDIUM = [DIFFICULTIES[name].stop - 1 for name in ("easy", "medium")]
_DIFFICULTY_OF_LENGTH = np.searchsorted(_LONGEST_EASY_AND_MEDIUM, np.arange(MAX_LENGTH + 1))
_IN_TABLES = {"benchmark", "greedy_wander", "explorer_wander"}  # which a batch of tables shares
_SUMMARY = (
    *("success", "label", "stuck", "steps[succeeded]", "steps[failed]"),
    *(f"{name}[{agent}]" for name in ("success", "efficiency") for agent in AGENTS),
    *(f"success[{difficulty}]" for difficulty in DIFFICULTIES),
    "probe",
)


class Web(World):
    """Web tasks, exploring and greedy agents, a simulated labeller and a search probe."""

    name = "web"
    statistics = STATISTICS
    summarised = _SUMMARY

    benchmark: Literal["deep", "shallow"] = Field(
        "deep", description="Reference lengths: deep is 2 to 16 steps, shallow 1 to 4"
    )
    explorers: float = probability(
        1 / 6, "Fraction of tasks given to the explorer; the rest are greedy"
    )
    dead_end: float = probability(0.07, "Chance of a dead end at each reference step")
    slip: float = probability(0.15, "Chance of getting a requirement wrong")
    task_sd: float = parameter(0.0, 0, 4, "Spread of a task's lasting difficulty, in log odds")
    recover: float = probability(0.8, "Chance that the explorer gets out of a dead end")
    repair: float = probability(0.4, "Chance that the explorer puts a slip right")
    detour_steps: int = parameter(3, 0, 100, "Steps that a recovery or a repair takes")
    explorer_wander: float = parameter(1.25, 0, 20, "Explorer's mean idle steps a reference step")
    greedy_wander: float = parameter(0.05, 0, 20, "Greedy agent's mean idle steps a reference step")
    loop_steps: float = parameter(25.0, 0, 500, "Mean length of a loop, if it had no limit")
    loop_limit: int = parameter(120, 0, MAX_LOOP, "Longest loop")
    overlook: float = probability(0.1, "Chance that a simulated labeller misses each violation")
    adjudicate: bool = Field(False, description="Take two labels, and a third if they disagree")
    probe: float = probability(0.65, "Chance that a plain search meets each requirement")

    def columns(
        self, n: int, seed: int, *, start: int = 0, threads: int | None = 1
    ) -> dict[str, NDArray[Any]]:
        """The columns of `simulate` as arrays, without the cost of a DataFrame."""
        piece = Piece.of_simulate(n, seed, start)
        if isinstance(self, Staged):
            return _as_columns(self.draw_piece(piece))
        return self._run(piece.as_batch(), threads)

    def _run(self, tables: Batch, threads: int | None = 1) -> dict[str, NDArray[Any]]:
        drawn, lead_in = tables.from_block()
        seen, series = as_kernel_sees(self, Web, ("task_sd",)), len(drawn) * drawn.trials
        size = series * drawn.tasks
        counts, flags = np.empty((len(COUNTS), size), np.int32), np.empty((len(FLAGS), size), bool)
        fixed = (
            numeric_records(seen, np.float32, len(drawn), drawn.values),
            _length_tickets(self.benchmark),
            poisson_tables((self.greedy_wander, self.explorer_wander), MAX_LENGTH),
            drawn.task_seeds,
            trial_seeds(drawn.seeds, drawn.trials),
        )

        def fill(span: tuple[int, int]) -> None:
            part, block = slice(span[0], sum(span)), (drawn.first + span[0]) // BLOCK
            run_tables(*fixed, block, tuple(counts[:, part]), tuple(flags[:, part]))

        list(ordered_map(fill, spans(size, self.chunk if series == 1 else size), threads))
        return {
            name: in_task_order(values, len(drawn), drawn.trials)[lead_in:]
            for name, values in zip(COUNTS + FLAGS, [*counts, *flags], strict=True)
        }

    def draw_tables(self, tables: Batch) -> Trajectories | None:
        if not tables.is_single and (type(self) is not Web or _IN_TABLES & set(tables.values)):
            return None
        drawn: Mapping[str, NDArray[Any]]
        if replaces(self, "columns"):
            piece = tables.piece()
            require_own_tasks(self.name, piece, "columns")
            drawn = self.columns(piece.tasks, piece.seed, start=piece.first)
        else:
            drawn = self._run(tables)
        columns = {
            "failed": drawn["violated"].astype(np.uint32),
            "n_rubrics": drawn["requirements"].astype(np.uint32),
            "length": drawn["reference_steps"],
            "group": _DIFFICULTY_OF_LENGTH.take(drawn["reference_steps"]),
            "style": drawn["explorer"].view(np.int8),
            **{name: drawn[name] for name in ("steps", "stuck", "label", "probe")},
        }
        labels = {"group": list(DIFFICULTIES), "style": list(AGENTS)}
        return Trajectories(columns, labels, grid=tables.grid)

    def simulate(self, n: int, seed: int, *, start: int = 0) -> "pd.DataFrame":
        """A row for each trajectory. Bit j − 1 of `violated` is requirement j; `label` is the
        simulated labeller's verdict, and `probe` whether a plain search solves the same task."""
        import pandas as pd

        drawn = self.columns(n, seed, start=start)
        agent = pd.Categorical.from_codes(drawn.pop("explorer").astype(np.int8), pd.Index(AGENTS))
        numbers = {name: column.astype(np.int64) for name, column in drawn.items()}
        return pd.DataFrame({"task": np.arange(start, start + n), "agent": agent, **numbers})

    def tally(
        self, n: int, seed: int, *, threads: int | None = 1, progress: Progress = no_progress
    ) -> Tally:
        """Counts over trajectories 0 … n − 1, in constant memory."""
        n = check_range("n", n, 1, MAX_TRAJECTORIES)
        require_same_outcomes(self, Web, ["success", "steps", "label"])
        parts = ordered_map(
            lambda span: Tally.of(self.columns(span[1], seed, start=span[0])),
            spans(n, self.chunk),
            threads,
        )
        sums: Any = 0
        for done, part in enumerate(parts, 1):
            sums += part.sums
            progress(done, math.ceil(n / self.chunk))
        return Tally(sums)

    def summary(
        self, n: int, seed: int, *, threads: int | None = 1, progress: Progress = no_progress
    ) -> dict[str, float]:
        tally = self.tally(n, seed, threads=threads, progress=progress)
        return {statistic: tally[statistic] for statistic in self.summarised}

    def offers(self, statistic: str) -> bool:
        return statistic in SELECTIONS

    def _count_own(self, names: Sequence[str], n: int, seed: int) -> dict[str, float]:
        tally = self.tally(n, seed)
        return {name: tally[name] for name in names}


def _as_columns(rows: Trajectories) -> dict[str, NDArray[Any]]:
    """What `Web.columns` gives, from its trajectories."""
    names = {"reference_steps": "length", "requirements": "n_rubrics"}
    names |= {"violated": "failed", "explorer": "style"}
    return {
        name: rows.column(names.get(name, name)).astype(np.int32 if name in COUNTS else bool)
        for name in COUNTS + FLAGS
    }


@functools.cache
def _length_tickets(benchmark: str) -> NDArray[np.uint8]:
    """Each reference length as often as its chance asks, so that a uniform index draws one."""
    bins = _BENCHMARKS[benchmark]
    whole = math.lcm(*map(len, bins))
    tickets = [np.repeat(lengths, tasks * whole // len(lengths)) for lengths, tasks in bins.items()]
    return np.concatenate(tickets).astype(np.uint8)
