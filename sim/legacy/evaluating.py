"""How studies registered in formats 1 and 2 reach their numbers, which their frozen bytes need.

A world's `observe` and its trajectories agree only up to a sum's last bits, and so do a table
summed whole and one summed in pieces. Where tasks are shared or repeated they draw differently.
"""

from dataclasses import replace

from sim.model import World, registry
from sim.model.bins import OUTCOMES
from sim.model.world import Staged, is_in_trajectories
from sim.studies.evaluator import Agent, Cell, Evaluator

_READ_FROM_TRAJECTORIES = (
    *("success", "score", "pass^", "pass@", "k_eff", "steps", "zero_score", "success_drop"),
    *("score_drop", "true_success", "true_score", "agreement", "mean"),
)
_MOST_ROWS_SUMMED_WHOLE = 2**20


class ReplicatesBefore3(Evaluator):
    """Each replicate alone, by `observe` wherever that draws what is asked."""

    @classmethod
    def for_ensemble(cls) -> type[Evaluator]:
        return EnsembleBefore3

    @classmethod
    def is_only_observed(cls, world: World, name: str) -> bool:
        if not world.offers(name):
            return False
        if not is_in_trajectories(world, name):
            return True
        statistic = registry.parse(name)
        is_by_outcome = not OUTCOMES.keys().isdisjoint(statistic.bin.names)
        return is_by_outcome or statistic.about.name not in _READ_FROM_TRAJECTORIES

    def is_observed(self, world: World, cell: Cell) -> bool:
        name = cell.request.statistic
        return world.offers(name) if cell.is_one_trial else self.is_only_observed(world, name)

    def tables_at_a_time(self, world: World, tasks: int, trials: int) -> int:
        return 1


class EnsembleBefore3(Evaluator):
    """The worlds that fit: always from trajectories, and summed whole if they came in a batch."""

    def is_observed(self, world: World, cell: Cell) -> bool:
        return False

    def tasks_at_a_time(self, agent: Agent, tasks: int, trials: int) -> int:
        usual, world = super().tasks_at_a_time(agent, tasks, trials), agent.world
        if usual == tasks or tasks * trials > _MOST_ROWS_SUMMED_WHOLE:
            return usual
        if isinstance(world, Staged) or world.name == "web":
            return usual
        sample = replace(agent.tables(tasks, trials).part(0, 1), tasks=1)
        return usual if world.draw_batch(sample) is None else tasks
