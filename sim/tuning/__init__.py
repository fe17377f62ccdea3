"""Tuning a study's worlds to published figures, and saying what those leave open."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from sim.core.parallel import Progress, no_progress
from sim.output.files import PathLike
from sim.studies.setting import Setting
from sim.studies.study import load
from sim.tuning.adopting import check_adopting
from sim.tuning.fit import Fit
from sim.tuning.objective import Free
from sim.tuning.posterior.summary import Posterior
from sim.tuning.problem import problem_of

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["Fit", "Posterior", "tune"]


def tune(
    study: str,
    *,
    targets: "PathLike | pd.DataFrame | None" = None,
    free: Free | Sequence[str] | None = None,
    units: str | None = None,
    posterior: bool | None = None,
    hold_out: Sequence[str] = (),
    ranges: bool = True,
    adopt: bool = False,
    reason: str | None = None,
    seed: int | None = None,
    root: PathLike | None = None,
    threads: int | None = None,
    progress: Progress = no_progress,
    **reading: Any,
) -> Fit | Posterior:
    """Fit a study's free parameters to a paper's figures. Only `adopt` changes a file.

    Args:
        study: The study's name.
        targets: A table of figures, as a file or a DataFrame, in place of the plan's.
        free: The paths to fit, in place of the plan's: a list, or a mapping to (low, high) or None.
        units: "percent" or "fraction", for a table that leaves it open.
        posterior: True gives a `Posterior`, and False a `Fit` by least squares. By default, the
            plan's `posterior` under [tune] decides.
        hold_out: Statistics to predict and not to fit, such as "pass^4" or "a.score[retail]".
        ranges: For least squares, also find each parameter's range that fits about as well.
        adopt: Write the fit into the study, as the result's `adopt` does.
        reason: Why, if the study is registered.
        seed: In place of the plan's. Tuning derives its own seeds from it.
        root: The folder of studies; by default the current one.
        threads: How many threads; all cores by default. The result never depends on it.
        progress: Called with the work done and the work in all.
        **reading: For `targets`: the options that `new` takes for a table, such as `n`.
    """
    planned = Setting.of(load(study, root), seed)
    check_adopting(planned.study, adopt, reason)
    if posterior is None:
        posterior = planned.study.plan.tune.posterior
    hold_out = [hold_out] if isinstance(hold_out, str) else hold_out
    problem = problem_of(planned, targets, units, free, hold_out, posterior, **reading)
    fit: Fit | Posterior
    if posterior:
        fit = Posterior.of(problem, planned.seed, threads, progress)
    else:
        # SciPy's optimiser takes longer to import than a posterior takes to find.
        from sim.tuning.least_squares import least_squares

        refits = targets is None and not free and not hold_out
        fit = least_squares(problem, ranges, refits, threads, progress)
    if adopt:
        fit.adopt(reason)
    return fit
