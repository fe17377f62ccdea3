"""Rows are trials of one task only if something says so."""

import shlex

import pandas as pd
import pytest
from resultkit import advised, agentlab_trial, by_agent, harbor_trial, notes, write, write_lines
from studykit import trajsim

import sim

# Ids restart: 9 of 10 pass in one domain and 6 of 30 in the other, so 15 of 40 do.
DOMAINS = pd.DataFrame(
    [("maps", task, task < 9) for task in range(10)]
    + [("mail", task, task < 6) for task in range(30)],
    columns=["domain", "task_id", "success"],
)
AS_TASKS = {"agent": (0.375, 40)}


@pytest.mark.parametrize("title", ["domain", "category", "Subject", "dataset"])
@pytest.mark.parametrize("trials", [{}, {"trial": 1}])
def test_ids_that_restart_in_each_domain_are_different_tasks(title, trials):
    found = sim.analyze(DOMAINS.rename(columns={"domain": title}).assign(**trials))
    assert by_agent(found) == AS_TASKS and f"more than one '{title}'" in notes(found)


@pytest.mark.parametrize("trials", [{}, {"trial": 1}])
def test_ids_that_restart_in_any_other_column_get_a_question(tmp_path, trials):
    frame = DOMAINS.rename(columns={"domain": "site"}).assign(**trials)
    frame.to_csv(path := tmp_path / "r.csv", index=False)
    assert by_agent(advised("analyze", path)[1]) == AS_TASKS


@pytest.mark.parametrize("title", ["file", "row"])
def test_a_tables_own_column_may_have_the_name_of_one_that_is_added(title):
    frame = pd.DataFrame({title: list("xyxy"), "task": list("aabb"), "score": 1})
    assert f"differ in '{title}'" in notes(sim.analyze(frame))


@pytest.mark.parametrize(("title", "options"), [("run", {}), ("domain", {"trial": "domain"})])
def test_a_column_of_trials_says_that_they_are(title, options):
    found = sim.analyze(DOMAINS.rename(columns={"domain": title}), **options)
    assert by_agent(found) == {"agent": (0.25, 30)}


def test_a_category_of_failure_does_not_split_a_task():
    rows = [(0, "ok", 1), (0, "slow", 0), (1, "ok", 1), (1, "ok", 1)]
    found = sim.analyze(pd.DataFrame(rows, columns=["task", "category", "score"]))
    assert by_agent(found) == {"agent": (0.75, 2)}


def test_cells_that_pandas_merges_hold_for_each_of_their_rows(tmp_path):
    frame = pd.concat([DOMAINS.assign(model="a"), DOMAINS.assign(model="b", success=True)])
    with pd.ExcelWriter(path := tmp_path / "r.xlsx") as book:
        pd.DataFrame({"about": ["a run"]}).to_excel(book, sheet_name="About")
        frame.set_index(["model", "domain", "task_id"]).to_excel(book, startrow=2, startcol=1)
    assert by_agent(sim.analyze(path)) == {"a": (0.375, 40), "b": (1, 40)}


def test_a_domain_that_is_written_only_on_its_first_row_is_refused():
    with pytest.raises(sim.InputError, match="row 1: domain is missing"):
        sim.analyze(DOMAINS.assign(domain=DOMAINS.domain.mask(DOMAINS.domain.duplicated())))


def files(folder, **more):
    return [
        write_lines(
            folder / f"{name}.jsonl", own.drop(columns="domain").assign(**more).to_dict("records")
        )
        for name, own in DOMAINS.groupby("domain")
    ]


def test_pooled_files_that_share_ids_get_a_note_with_flags_that_work(tmp_path):
    found = trajsim("analyze", *files(tmp_path), "--pool", "--json").json
    assert by_agent(found) == {"agent": (0.25, 30)}
    flags = shlex.split(notes(found).partition("restart in each file, add ")[2].partition(".")[0])
    assert by_agent(trajsim("analyze", tmp_path, "--pool", *flags, "--json").json) == AS_TASKS


def test_one_agents_files_whose_ids_restart_get_a_question(tmp_path):
    error, found = advised("analyze", *files(tmp_path, model="agent"))
    assert by_agent(found) == AS_TASKS and "--pool for trials" in error


def two_jobs(folder, model=None):
    for job, wins in {"small": 3, "large": 8}.items():
        for task in range(10):
            harbor_trial(folder / job / f"t{task}__x", f"t{task}", int(task < wins), model)
    return folder


@pytest.mark.parametrize("verb", ["analyze", "compare"])
def test_harbor_jobs_that_name_no_model_get_a_question(tmp_path, verb):
    _, found = advised(verb, two_jobs(tmp_path))
    rows = found["agents" if verb == "analyze" else "ranking"]
    assert {row["agent"]: round(row["estimate"], 9) for row in rows} == {
        "shell + large": 0.8,
        "shell + small": 0.3,
    }
    assert by_agent(sim.analyze(tmp_path, pool=True)) == {"shell": (0.55, 10)}


def test_jobs_and_studies_that_are_given_one_by_one_get_the_same_question(tmp_path):
    _, found = advised("analyze", *sorted(two_jobs(tmp_path / "jobs").iterdir()))
    assert by_agent(found) == {"shell + large": (0.8, 10), "shell + small": (0.3, 10)}
    for study, reward in {"x": 1, "y": 0}.items():
        agentlab_trial(tmp_path / study, "a_7", reward, f"10-00-0{reward}")
    _, found = advised("analyze", tmp_path / "x", tmp_path / "y")
    assert by_agent(found) == {"Generic + x": (1, 1), "Generic + y": (0, 1)}


def test_harbor_jobs_of_one_model_are_its_trials(tmp_path):
    found = sim.analyze(two_jobs(tmp_path, "m"))
    assert by_agent(found) == {"shell + m": (0.55, 10)} and "agent=folder_1" in notes(found)


def test_harbor_tasks_of_one_name_from_two_data_sets_are_two(tmp_path):
    for number, (source, reward) in enumerate([("one", 1), ("one", 1), ("two", 0)]):
        harbor_trial(tmp_path / f"hello__{number}", "hello", reward, source=source)
    assert by_agent(sim.analyze(tmp_path)) == {"shell": (0.5, 2)}


def test_agentlab_runs_that_repeat_every_seed_get_a_question(tmp_path):
    for at, reward in {"10-00-00": 1, "10-00-01": 0}.items():
        for task in "ab":
            agentlab_trial(tmp_path, f"{task}_7", reward, at)
    _, found = advised("analyze", tmp_path)
    assert by_agent(found) == {"Generic + run 1": (1, 2), "Generic + run 2": (0, 2)}
    assert by_agent(sim.analyze(tmp_path, pool=True)) == {"Generic": (0.5, 2)}


def test_an_agentlab_seed_that_repeats_by_chance_is_a_trial(tmp_path):
    for name, reward in {"a_7": 1, "a_7_1": 0, "b_3": 1, "b_4": 1}.items():
        agentlab_trial(tmp_path, name, reward)
    assert by_agent(sim.analyze(tmp_path)) == {"Generic": (0.75, 2)}


@pytest.mark.parametrize(
    ("names", "more", "tasks"),
    [
        (["sums"] * 30 + ["laws"] * 30, {}, 60),
        ([f"t{row // 3}" for row in range(60)], {}, 20),
        (["a"] * 30 + ["b"] * 30, {"trial": list(range(30)) * 2}, 2),
    ],
)
def test_an_id_gives_way_to_names_of_tasks_but_not_of_suites(names, more, tasks):
    frame = pd.DataFrame({"id": [f"q{row}" for row in range(60)], "task_name": names, **more})
    found = sim.analyze(frame.assign(score=1))
    assert by_agent(found) == {"agent": (1, tasks)} and "--task changes that" in notes(found)


@pytest.mark.parametrize(
    ("folders", "are_trials"),
    [(("owl", "wren"), False), (("run1", "run2"), True), (("0101T09", "0102T09"), True)],
)
def test_folders_that_repeat_tasks_are_trials_only_if_their_names_say_so(
    tmp_path, folders, are_trials
):
    for won, folder in enumerate(folders):
        for task in "ab":
            write(tmp_path / "all" / folder / f"{task}.json", {"task": task, "success": won})
    assert by_agent(sim.analyze(tmp_path, pool=not are_trials)) == {"agent": (0.5, 2)}
    if not are_trials:
        assert by_agent(advised("analyze", tmp_path)[1]) == {"owl": (0, 2), "wren": (1, 2)}


@pytest.mark.parametrize("title", ["category", "kind"])
@pytest.mark.parametrize("lost", [0, 1])
def test_a_column_that_says_how_a_trial_ended_names_no_tasks(title, lost):
    wins = [(task, (task + trial) % 5 < 2) for task in range(20) for trial in range(3)][lost:]
    rows = [(task, "right" if won else ("tool", "slow")[task % 2], won) for task, won in wins]
    found = sim.analyze(pd.DataFrame(rows, columns=["task", title, "success"]))
    assert by_agent(found) == {"agent": ((8 - lost / 6) / 20, 20)}


@pytest.mark.parametrize(("reruns", "expected"), [(4, (0.5, 10)), (2, (0.5, 8))])
@pytest.mark.parametrize(("title", "fine"), [("error", None), ("status", "done")])
def test_reruns_after_errors_take_their_place(tmp_path, reruns, expected, title, fine):
    failed = [{"task_id": n, "success": False, title: "RateLimitError"} for n in range(4)]
    tasks = [*range(4, 10), *range(reruns)]
    ran = [{"task_id": n, "success": n % 2, title: fine} for n in tasks]
    error, found = advised("analyze", write_lines(tmp_path / "r.jsonl", failed + ran))
    assert by_agent(found) == {"agent": expected} and "problems" not in error


@pytest.mark.parametrize(
    ("outer", "inner", "sizes", "tasks"),
    [
        ("problem_id", "sample_id", (20, 4), 20),
        ("question_id", "sample_id", (20, 4), 20),
        ("problem_id", "sample_id", (5, 16), 5),
        ("sample_id", "instance_id", (20, 3), 20),
        ("task", "doc_id", (2, 20), 40),
        ("task", "sample_id", (2, 20), 2),
        ("task", "example_id", (20, 3), 20),
    ],
)
def test_which_of_two_ids_names_the_tasks(outer, inner, sizes, tasks):
    rows = pd.MultiIndex.from_product(map(range, sizes), names=[outer, inner]).to_frame(index=False)
    assert by_agent(sim.analyze(rows.assign(correct=1))) == {"agent": (1, tasks)}


def domain_files(folder, place, **more):
    for agent, won in {"gpt-4o": {}, "o3": {"success": True}}.items():
        named = dict.fromkeys(more, agent)
        for domain, own in DOMAINS.groupby("domain"):
            rows = own.drop(columns="domain").assign(**won, **named).to_dict("records")
            name = agent.replace("-", "") if more else agent
            write_lines(folder / place.format(agent=name, domain=domain), rows)
    return folder


@pytest.mark.parametrize("place", ["{agent}_{domain}.jsonl", "{domain}-{agent}-1.jsonl"])
def test_files_that_are_named_after_agent_and_domain_are_paired(tmp_path, place):
    _, found = advised("compare", domain_files(tmp_path, place, model=True), "o3", "gpt-4o")
    assert (found["difference"], found["matched"]) == (pytest.approx(0.625), 40)
    assert found["account"]["tasks"] == 40


@pytest.mark.parametrize("name", ["domain", "subject", "app"])
def test_a_path_may_give_a_files_domain(tmp_path, name):
    folder = domain_files(tmp_path, "{agent}/{domain}/results.jsonl")
    found = sim.analyze(folder, records=f"{{agent}}/{{{name}}}/results.jsonl", weighting="tasks")
    assert by_agent(found) == {"gpt-4o": (0.375, 40), "o3": (1, 40)}
    assert "If ids restart" in notes(sim.analyze(folder, records="{agent}/*/results.jsonl"))


def attempts(*tasks):
    rows = [(t, a, int(won)) for t, own in enumerate(tasks) for a, won in enumerate(own)]
    return pd.DataFrame(rows, columns=["task", "attempt", "success"])


def test_attempts_that_stop_at_a_success_give_their_two_rates_and_fit_the_first(tmp_path):
    rows = attempts(*["1"] * 8, *["01"] * 7, *["000"] * 5)[::-1]
    assert "40.0% of first attempts succeed, and 75.0% of tasks" in notes(sim.analyze(rows))
    plan = sim.new("mine", results=rows, root=tmp_path)[0].read_text()
    assert '"agent.success", value = 0.4, n = 20' in plan and "pass^2" not in plan


@pytest.mark.parametrize(
    ("tasks", "is_noted"),
    [
        (["1"] * 5 + ["00"] * 5, True),
        (["1"] * 4 + ["00"] * 5, False),
        (["1"] * 5 + ["00"] * 4, False),
        (["1"] * 5 + ["00"] * 5 + ["11"], False),
        (["1", "0"] * 5 + ["00"] * 5, False),
        (["01", "00"] * 10, False),
    ],
)
def test_trials_that_only_differ_in_number_are_not_taken_for_attempts(tasks, is_noted):
    assert ("first success" in " ".join(sim.read(attempts(*tasks)).notes)) == is_noted
