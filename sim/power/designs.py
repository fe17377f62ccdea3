"""What a design of S tasks × C configurations × R trials can show, by formula.

With variances s, c and r at the three levels, a rate has variance (s + c/C + r/(CR)) / S.
A second agent's variances are the first's times k, the ratio of their rates' μ(1 − μ). With
correlation ρ between their tasks' difficulties, the paired difference has variance

    ((1 + k)(s + c/C + r/(CR)) − 2ρ√k s) / S.

A judge that passes a fraction p of the failures and fails a fraction f of the successes shrinks a
difference by J = 1 − p − f. Where outcomes have the mean μ and the variance v, its verdicts have

    J² v + (μ² + v) f(1 − f) + ((1 − μ)² + v) p(1 − p).

The last two terms are its noise. Independent errors average out over a task's CR trajectories.
Errors that last over a task don't: they act once, on its mean outcome.

An end of the default interval lies about t standard errors from the estimate, but never nearer
than unseen tasks allow: S tasks miss a fraction q with the chance (1 − q)^S.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from sim.stats.likelihood import MISSED_BY_DIFFERENCE, MISSED_BY_RATE

_TAIL = 0.975


class Design(NamedTuple):
    """Whole numbers, or arrays of them for many designs at once."""

    tasks: Any
    configurations: Any
    trials: Any


@dataclass(frozen=True)
class Judge:
    """Its error rates, as `audit` gives them. By default it makes none."""

    false_pass: float = 0
    false_fail: float = 0
    lasting: bool = False

    @property
    def shrinkage(self) -> float:
        return 1 - self.false_pass - self.false_fail

    def rate(self, true_rate: Any) -> Any:
        return self.false_pass + self.shrinkage * true_rate

    def noise(self, true_rate: float, true_variance: Any) -> Any:
        """The variance that its errors add to outcomes of this mean and variance."""
        on_success = (true_rate**2 + true_variance) * self.false_fail * (1 - self.false_fail)
        on_failure = (
            ((1 - true_rate) ** 2 + true_variance) * self.false_pass * (1 - self.false_pass)
        )
        return on_success + on_failure


@dataclass(frozen=True)
class Population:
    """The benchmark and the agents that a design is meant for."""

    rate: float
    task_variance: float
    configuration_variance: float
    trial_variance: float
    correlation: float
    apps: int
    judge: Judge = Judge()

    def other_rate(self, difference: float) -> float:
        """The second agent's rate. It lies towards one half, where a difference is hardest to see.

        Args:
            difference: The size of the gap between the two.
        """
        return self.rate + (difference if self.rate <= 0.5 else -difference)

    def standard_error(self, design: Design, difference: float | None = None) -> Any:
        """Of one agent's rate, or of the paired difference, as the judge sees them.

        Args:
            design: One design or many.
            difference: The gap between two agents, or None for one agent.
        """
        variance = self._task_variance(design, self.rate)
        if difference is not None:
            other = self.other_rate(difference)
            shared = self.correlation * self._scale(other) ** 0.5 * self.task_variance
            variance += self._task_variance(design, other) - 2 * self.judge.shrinkage**2 * shared
        return np.sqrt(variance / design.tasks)

    def _task_variance(self, design: Design, rate: float) -> Any:
        """Of a task's mean verdict, for an agent with this true rate."""
        within = self.configuration_variance + self.trial_variance / design.trials
        of_task = self._scale(rate) * (self.task_variance + within / design.configurations)
        if self.judge.lasting:
            noise = self.judge.noise(rate, of_task)
        else:
            total = self.task_variance + self.configuration_variance + self.trial_variance
            repeats = design.configurations * design.trials
            noise = self.judge.noise(rate, self._scale(rate) * total) / repeats
        return self.judge.shrinkage**2 * of_task + noise

    def _scale(self, rate: float) -> float:
        return rate * (1 - rate) / (self.rate * (1 - self.rate))


@dataclass(frozen=True)
class Forecast:
    """The width and power to expect. Each margin widens the formula's interval by a factor."""

    population: Population
    difference: float | None
    width_margin: float = 1
    power_margin: float = 1

    @property
    def seen(self) -> float:
        """The difference between the agents' verdicts."""
        return (self.difference or 0) * self.population.judge.shrinkage

    def width(self, design: Design) -> Any:
        """Of one agent's 95% interval.

        Args:
            design: One design or many.
        """
        reach = stdtrit(self._df(design), _TAIL) * self.population.standard_error(design)
        unseen = 1 - (MISSED_BY_RATE * (1 - _TAIL)) ** (1 / design.tasks)
        rate = self.population.judge.rate(self.population.rate)
        width = np.maximum(reach, unseen * rate) + np.maximum(reach, unseen * (1 - rate))
        return np.minimum(self.width_margin * width, 1)

    def power(self, design: Design) -> Any:
        """The chance that the 95% interval of the difference lies on the right side of zero.

        Args:
            design: One design or many.
        """
        error = self.population.standard_error(design, self.difference)
        return stdtr(self._df(design), (self.seen - self._least_detected(design)) / error)

    def with_width(self, design: Design, width: float) -> "Forecast":
        """The forecast whose margin makes it agree with a simulated width.

        Args:
            design: The design that was simulated.
            width: The mean width that it reached.
        """
        return replace(self, width_margin=self.width_margin * width / self.width(design))

    def with_power(self, design: Design, power: float) -> "Forecast":
        """The forecast whose margin makes it agree with a simulated power.

        Args:
            design: The design that was simulated.
            power: The power that it reached.
        """
        error = self.population.standard_error(design, self.difference)
        detected = self.seen - error * stdtrit(self._df(design), max(power, 0.001))
        factor = detected / self._least_detected(design)
        return replace(self, power_margin=self.power_margin * factor)

    def tasks_needed(self, design: Design, width: float | None, power: float) -> Any:
        """The least number, equal in every app, that reaches the width and has the power.

        Args:
            design: Arrays of configurations and trials. Its tasks are ignored.
            width: The most that is allowed, or None.
            power: The least that is allowed, if there is a difference to detect.
        """
        apps = self.population.apps

        def falls_short(in_each_app: Any) -> Any:
            sized, short = design._replace(tasks=apps * in_each_app), False
            if width:
                short = self.width(sized) > width
            if self.difference:
                short |= self.power(sized) < power
            return short

        # Normal quantiles ask for too few. Step up from there, and then bisect the last step.
        too_few = np.maximum(np.ceil(self._normal_tasks(design, width, power) / apps) - 1, 1)
        enough, step = too_few + 1, 1
        while (short := falls_short(enough)).any():
            step *= 2
            too_few, enough = np.where(short, [enough, enough + step], [too_few, enough])
        while (enough - too_few > 1).any():
            middle = np.ceil((too_few + enough) / 2)
            too_few, enough = np.where(falls_short(middle), [middle, enough], [too_few, middle])
        return apps * enough

    def _normal_tasks(self, design: Design, width: float | None, power: float) -> Any:
        one, z = design._replace(tasks=1), ndtri(_TAIL)
        tasks = np.zeros(np.shape(design.trials))
        if width:
            tasks = (2 * z * self.population.standard_error(one) / width) ** 2
        if self.difference:
            reach = (z + ndtri(power)) * self.population.standard_error(one, self.difference)
            tasks = np.maximum(tasks, (reach / self.seen) ** 2)
        return tasks

    def _least_detected(self, design: Design) -> Any:
        """The smallest observed difference whose interval leaves out zero."""
        error = self.population.standard_error(design, self.difference)
        by_unseen = (MISSED_BY_DIFFERENCE * (1 - _TAIL)) ** (-1 / design.tasks) - 1
        return self.power_margin * np.maximum(stdtrit(self._df(design), _TAIL) * error, by_unseen)

    def _df(self, design: Design) -> Any:
        return design.tasks - self.population.apps
