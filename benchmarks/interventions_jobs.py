"""What each part of the study `interventions` shows to the fit, and what it holds out.

A part yields jobs. Only a job's `given` reaches the fit, and only a case's `statistic` and
`what_if` reach `predict`. The functions named `seen_…` build what is given.
"""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from simple_rules import (
    beta_chances,
    chances_by_rule,
    pick_by_chances,
    rules_for_higher,
    rules_for_spending,
)

REAL_CAPS = {"swebench": 250, "swebench_pro": 250, "cyber": 2_000_000}
LOWER_BUDGETS = {"swebench": (15, 30, 50), "swebench_pro": (25, 50, 100)}
OSWORLD_BUDGETS = (15, 50, 100)
JUDGES = ("gpt5_verdict", "own_verdict")
MEAN_DISTANCE = np.sqrt(2 / np.pi)  # of a normal draw from its mean, in standard deviations


class Case(NamedTuple):
    question: str
    agent: str
    statistic: str
    what_if: dict
    real: float
    rivals: dict


class Job(NamedTuple):
    benchmark: str
    name: str
    given: dict
    """The arguments of `sim.new`."""
    cases: list


def with_steps(read, benchmark):
    if benchmark == "cyber":
        return read("cyber_tokens").drop(columns="group").rename(columns={"tokens": "steps"})
    rows = read(f"{benchmark}_steps").rename(columns={"cost_usd": "cost"})
    return rows[~rows.agent.str.endswith("paper")]  # those runs had another cap


def in_trials(counts):
    """A row for each trial, from each task's counts. Their order is lost, so it is drawn."""
    rows = counts.loc[counts.index.repeat(counts.trials)]
    passed = rows.groupby(level=0).cumcount() < rows.successes
    rows = rows.assign(passed=passed.astype(int)).sample(frac=1, random_state=0)
    rows["trial"] = rows.groupby(level=0).cumcount() + 1
    return rows.drop(columns=["trials", "successes"]).sort_values(["agent", "task", "trial"])


def complete(rows, trials):
    return rows[rows.groupby(["agent", "task"]).trial.transform("size") == trials]


def seen_trials(rows, trials, *columns):
    return rows.loc[rows.trial <= trials, ["agent", "task", "trial", "passed", *columns]]


def success_within(rows, budget):
    return (rows.passed * (rows.steps <= budget)).mean()


def seen_as_summaries(rows, hidden, budgets):
    """A paper's table, in which the hidden agents lack their success by budget."""
    table = []
    for agent, own in rows.groupby("agent"):
        model = {"model": agent, "n": len(own)}
        whole = {"budget": "all", "success": own.passed.mean(), "steps": own.steps.mean()}
        table.append(model | whole)
        if agent not in hidden:
            table += [model | {"budget": b, "success": success_within(own, b)} for b in budgets]
    return {"table": pd.DataFrame(table)}


def lower(read):
    for (benchmark, budgets), fold in itertools.product(LOWER_BUDGETS.items(), range(2)):
        rows = with_steps(read, benchmark)
        agents = dict(list(rows.groupby("agent")))
        hidden = list(agents)[fold::2]
        others = [own for agent, own in agents.items() if agent not in hidden and own.passed.any()]
        cases = []
        for agent, budget in itertools.product(hidden, budgets):
            own = agents[agent]
            kept = [success_within(other, budget) / other.passed.mean() for other in others]
            scaled = [
                success_within(other, budget * other.steps.mean() / own.steps.mean())
                / other.passed.mean()
                for other in others
            ]
            shares = {"naive": 1, "share_kept": np.mean(kept), "scaled_share": np.mean(scaled)}
            rivals = {name: share * own.passed.mean() for name, share in shares.items()}
            real = success_within(own, budget)
            cases.append(Case("lower", agent, "success", {"budget": budget}, real, rivals))
        yield Job(benchmark, f"fold{fold}", seen_as_summaries(rows, hidden, budgets), cases)


def seen_cut(rows, most=np.inf):
    """The rows as if stopped at their median length. What a stopped run had cost is unknown."""
    cap = int(min(rows.steps.quantile(0.5, interpolation="lower"), most))
    is_cut = rows.steps > cap
    seen = rows.assign(passed=rows.passed.mask(is_cut, 0), steps=rows.steps.clip(upper=cap))
    if "cost" in rows:
        seen["cost"] = rows.cost.mask(is_cut)
    return {"results": seen, "budget": cap}


def higher(read):
    for benchmark, real_cap in REAL_CAPS.items():
        for agent, own in with_steps(read, benchmark).groupby("agent"):
            given, what_if = seen_cut(own, real_cap // 4), {"budget": real_cap}
            seen, cap = given["results"], given["budget"]
            amount = "cost" if "cost" in own else "steps"
            rules = rules_for_higher(seen, cap)
            spending = rules_for_spending(seen, cap, real_cap, amount)
            cases = [
                Case("higher", agent, "success", what_if, own.passed.mean(), rules),
                Case("higher_cost", agent, amount, what_if, own[amount].mean(), spending),
            ]
            yield Job(benchmark, agent, given, cases)


def osworld_runs(read):
    runs = read("osworld_budgets").sort_values("run")
    return runs.assign(success=runs.score_sum / runs.tasks)


def seen_at_one_budget(rates, tasks, hidden, budget):
    table = rates.stack().rename("success").reset_index()
    table = table[~table.agent.isin(hidden) | (table.budget == budget)]
    return {"table": table.assign(n=table.agent.map(tasks)).rename(columns={"agent": "model"})}


def changed(read):
    runs = osworld_runs(read).drop_duplicates(["agent", "budget"])
    rates = runs.pivot(index="agent", columns="budget", values="success")
    rates = rates[list(OSWORLD_BUDGETS)].dropna()
    for fold, known in itertools.product(range(2), OSWORLD_BUDGETS):
        hidden = rates.index[fold::2]
        others, cases = rates.drop(hidden), []
        for agent, asked in itertools.product(hidden, rates.columns.drop(known)):
            rate, logits = rates.loc[agent, known], stats.logistic.ppf(others)
            logits = pd.DataFrame(logits, columns=others.columns).mean()
            shifted = stats.logistic.ppf(rate) + logits[asked] - logits[known]
            rivals = {
                "naive": rate,
                "ratio": rate * others[asked].mean() / others[known].mean(),
                "logit_shift": stats.logistic.cdf(shifted),
                "line": np.polyval(np.polyfit(others[known], others[asked], 1), rate),
            }
            real = rates.loc[agent, asked]
            cases.append(Case("changed", agent, "success", {"budget": asked}, real, rivals))
        given = seen_at_one_budget(rates, runs.groupby("agent").tasks.min(), hidden, known)
        yield Job("osworld", f"fold{fold}_from{known}", given, cases)


def real_pick(rows):
    """True success of the first trial that the judge passes, or else the last, over all orders."""
    best = rows[rows.verdict == rows.groupby("task").verdict.transform("max")]
    return best.groupby("task").passed.mean().mean()


def picked(read):
    for (benchmark, rows), judge in itertools.product(
        complete(read("general_agentbench"), 4).groupby("group"), JUDGES
    ):
        rows = rows.assign(verdict=rows[judge].fillna(0))
        seen = seen_trials(rows, 2, "verdict")
        real = pd.Series({agent: real_pick(own) for agent, own in rows.groupby("agent")})
        rules = {}
        for agent, own in seen.groupby("agent"):
            chances = chances_by_rule(own, seen)
            rules[agent] = {name: pick_by_chances(p, own) for name, p in chances.items()}
        rules = pd.DataFrame(rules).T.assign(no_gain=seen.groupby("agent").passed.mean())
        gain, real_gain = rules.naive - rules.no_gain, real - rules.no_gain
        cases = []
        for agent in real.index:
            factor = (gain * real_gain).drop(agent).sum() / (gain**2).drop(agent).sum()
            rivals = dict(rules.loc[agent], shrunk_gain=rules.no_gain[agent] + factor * gain[agent])
            what_if = {"retry.attempts": 4}
            cases.append(Case("picked", agent, "true_success", what_if, real[agent], rivals))
        given = {"results": seen, "judge": "verdict", "human": "passed"}
        yield Job(benchmark, judge, given, cases)


def real_retries(rows, cap):
    """Success and steps if a task's trials are its attempts, in the mean over their orders."""
    passed = rows.pivot(index="task", columns="trial", values="passed").to_numpy()
    steps = rows.pivot(index="task", columns="trial", values="steps").to_numpy()
    passed, steps = passed * (steps <= cap), steps.clip(max=cap)
    orders = list(itertools.permutations(range(steps.shape[1])))
    is_made = passed[:, orders].cumsum(axis=2) == passed[:, orders]
    return passed.max(axis=1).mean(), (steps[:, orders] * is_made).sum(axis=2).mean()


def retry_cases(question, agent, seen, later):
    attempts = later.trial.nunique()
    for cap in sorted({max(int(cap), 1) for cap in seen.steps.quantile([0.5, 0.75])}):
        cut = seen.assign(passed=seen.passed * (seen.steps <= cap), steps=seen.steps.clip(0, cap))
        lengths = cut.groupby("passed").steps.mean().reindex([0, 1], fill_value=0)
        success, steps = {}, {}
        for name, p in (
            ("naive", np.array([cut.passed.mean()])),
            ("beta_binomial", beta_chances(cut)),
        ):
            made = sum((1 - p) ** failed for failed in range(attempts))
            success[name] = np.mean(made * p)
            steps[name] = np.mean(made * (p * lengths[1] + (1 - p) * lengths[0]))
        what_if = {"budget": cap, "retry.attempts": attempts}
        real_success, real_steps = real_retries(later, cap)
        yield Case(question, agent, "success", what_if, real_success, success)
        yield Case(f"{question}_steps", agent, "steps", what_if, real_steps, steps)


def retried(read):
    rows = complete(read("general_agentbench").dropna(subset="steps"), 4)
    for (benchmark, agent), own in rows.groupby(["group", "agent"]):
        seen = seen_trials(own, 2, "steps")
        yield Job(benchmark, agent, {"results": seen}, [*retry_cases("retried", agent, seen, own)])


def many(read):
    for benchmark, rows in in_trials(read("many_trials")).groupby("group"):
        seen, cases = seen_trials(rows, 5), []
        for agent, own in rows[rows.trial <= 80].groupby("agent"):
            chances = chances_by_rule(seen[seen.agent == agent], seen)
            tasks = own.groupby("task").passed
            ever = {name: 1 - np.mean((1 - p) ** 80) for name, p in chances.items()}
            always = {name: np.mean(p**80) for name, p in chances.items()}
            cases.append(Case("pass_any", agent, "pass@80", {}, tasks.max().mean(), ever))
            cases.append(Case("pass_all", agent, "pass^80", {}, tasks.min().mean(), always))
        yield Job(benchmark, "all", {"results": seen}, cases)


def alone(read):
    """As `many`, with a fit for each agent."""
    for benchmark, _, given, cases in many(read):
        for agent, seen in given["results"].groupby("agent"):
            own = [case for case in cases if case.agent == agent]
            yield Job(benchmark, agent, {"results": seen}, own)


def rerun_cases(first, second, tasks):
    for agent, rate in first.items():
        binomial = MEAN_DISTANCE * np.sqrt(2 * rate * (1 - rate) / tasks[agent])
        yield Case("rerun", agent, "success", {}, second[agent], {"naive": rate})
        yield Case("distance", agent, "success", {}, abs(second[agent] - rate), {"naive": binomial})


def rerun(read):
    runs = osworld_runs(read)
    runs["agent"] += "_at_" + runs.budget.astype(str)
    settings = runs.groupby(["agent", "a11y", "code_actions", "multi_rollout"])
    second = settings.nth(1).set_index("agent")
    first = settings.nth(0).set_index("agent").loc[second.index]
    table = pd.DataFrame({"model": first.index, "n": first.tasks, "success": first.success})
    cases = [*rerun_cases(first.success, second.success, first.tasks)]
    yield Job("osworld", "all", {"table": table.reset_index(drop=True)}, cases)

    rows = in_trials(read("terminalbench2_trials"))
    rows = complete(rows[rows.agent.isin(sorted(set(rows.agent))[::4]) & (rows.trial <= 2)], 2)
    first, second = (rows[rows.trial == trial].groupby("agent").passed for trial in (1, 2))
    cases = [*rerun_cases(first.mean(), second.mean(), first.size())]
    yield Job("terminalbench2", "all", {"results": seen_trials(rows, 1)}, cases)


def fresh(read):
    """Steps are seconds. The fit sees two runs, and the answers are of three others."""
    rows = complete(read("terminalbench1_seconds").dropna(subset="steps"), 5)
    rows = rows[rows.groupby("agent").task.transform("nunique") >= 60]
    for agent, own in rows.groupby("agent"):
        seen, later = seen_trials(own, 2, "steps"), own[own.trial > 2]
        cases = [*retry_cases("fresh_retried", agent, seen, later)]
        yield Job("terminalbench1", f"retried_{agent}", {"results": seen}, cases)

        given = seen_cut(seen)
        what_if = {"budget": 4 * given["budget"], "trials": 3}
        real = success_within(later, what_if["budget"])
        rules = rules_for_higher(given["results"], given["budget"])
        case = Case("fresh_higher", agent, "success", what_if, real, rules)
        yield Job("terminalbench1", f"higher_{agent}", given, [case])


PARTS = {
    part.__name__: part
    for part in (lower, higher, changed, picked, retried, many, alone, rerun, fresh)
}


def judge_errors(read):
    """Errors in the shorter and the longer half of each agent's successes, and of its failures."""
    rows = read("general_agentbench").dropna(subset="steps")
    alike = rows.groupby(["group", "agent", "passed"]).steps
    place = alike.rank(method="first") - (alike.transform("size") + 1) / 2
    rows = rows.assign(long=(place > 0).astype(int), block=pd.factorize(rows.task)[0] % 8)
    rows = rows[place != 0].melt(["passed", "long", "block"], JUDGES, "judge").dropna()
    wrong = (rows.value != rows.passed).groupby([rows.judge, rows.passed, rows.long, rows.block])
    return wrong.agg(verdicts="size", errors="sum").reset_index()
