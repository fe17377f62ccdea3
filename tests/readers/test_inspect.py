"""Logs that Inspect itself writes, with its mock model."""

import numpy as np
import pytest
from pytest import approx
from studykit import trajsim

import sim
from sim.core.errors import InputError

inspect_ai = pytest.importorskip("inspect_ai", reason="Inspect logs need pip install inspect-ai")

from inspect_ai.dataset import Sample  # noqa: E402
from inspect_ai.log import (  # noqa: E402
    ProvenanceData,
    edit_score,
    invalidate_samples,
    read_eval_log,
    write_eval_log,
)
from inspect_ai.model import ModelOutput, ModelUsage, get_model  # noqa: E402
from inspect_ai.scorer import Score, ScoreEdit, accuracy, includes, model_graded_qa, scorer  # noqa: E402

# Each sample's answer in each of three epochs. "y" is right, and "!" crashes.
NEW = {"a": "yyy", "b": "yyn", "c": "y!n", "d": "nnn"}
OLD = {"a": "yyn", "b": "nnn", "c": "nnn", "d": "nnn"}


def mock(name, answer):
    def reply(messages, *_):
        if (text := answer(messages[-1].text)) == "!":
            raise RuntimeError("The sandbox died.")
        output = ModelOutput.from_content(name, text)
        output.usage = ModelUsage(total_tokens=7)  # or Inspect downloads a tokenizer to count with
        return output

    return get_model(f"mockllm/{name}", custom_outputs=reply, memoize=False)


@scorer(metrics={"polite": [accuracy()], "brief": [accuracy()]})
def style():
    async def score(state, target):
        return Score(value={"polite": "P", "brief": state.sample_id == "a"})

    return score


def run(folder, name, answers, scorers=None, metadata=lambda sample: {}, task=(), **options):
    left = {sample: iter(given) for sample, given in answers.items()}
    samples = [Sample(key, target="y", id=key, metadata=metadata(key)) for key in answers]
    task = inspect_ai.Task(samples, scorer=scorers or includes(), **{"name": "quiz", **dict(task)})
    options = {"epochs": len(answers["a"]), "fail_on_error": False, "max_samples": 1} | options
    with pytest.MonkeyPatch.context() as patch:
        for variable in ("XDG_DATA_HOME", "XDG_CACHE_HOME"):
            patch.setenv(variable, str(folder / "home"))
        model = mock(name, lambda sample: next(left[sample]))
        (log,) = inspect_ai.eval(
            task, model, log_dir=str(folder), display="none", log_realtime=False, **options
        )
    return folder / log.location.rsplit("/")[-1]


def counts(found):
    (agent,) = found["agents"]
    return approx(agent["estimate"]), agent["episodes"], agent["unscored"]


def notes(found):
    return "\n".join(found["notes"])


@pytest.fixture(scope="module", params=["eval", "json"])
def log(request, tmp_path_factory):
    def metadata(sample):
        return {"area": "maps" if sample == "d" else "mail", "model": "a car", "includes": 1}

    folder = tmp_path_factory.mktemp("logs")
    return run(folder, "new", NEW, [includes(), style()], metadata, log_format=request.param)


def test_epochs_are_trials_and_a_crash_in_a_successful_log_is_unscored(log):
    assert read_eval_log(log, header_only=True).status == "success"
    found = trajsim("analyze", log, "--json").json
    (agent,) = found["agents"]
    assert counts(found) == ((1 + 2 / 3 + 1 / 2 + 0) / 4, 12, 1)
    assert (agent["agent"], agent["tasks"]) == ("mockllm/new", 4)
    assert agent["bounds"] == approx([6 / 12, 7 / 12])
    assert (agent["pass_hat_k"]["3"], agent["too_few_trials"]["3"]) == (approx(1 / 3), 1)
    assert "1 of 12 rows without a score: crashed" in notes(found)
    assert counts(sim.analyze(log, unscored="fail")) == (6 / 12, 12, 1)


def test_what_lies_beside_a_log_is_accounted_for(log, tmp_path):
    (tmp_path / log.name).write_bytes(log.read_bytes())
    (tmp_path / "README.md").write_text("A run.")
    account = sim.read(tmp_path).account
    assert (account["files_found"], account["files_used"]) == (2, 1)
    assert account["rows_found"] == account["rows_used"] == account["trials"] == 12
    assert [(entry["unit"], entry["count"]) for entry in account["passed_over"]] == [("file", 1)]


def test_what_each_sample_spent(log):
    samples, rows = read_eval_log(log).samples, sim.read(log)
    assert sorted(rows.column("seconds")) == sorted(sample.total_time for sample in samples)
    assert np.nansum(rows.column("steps")) == sum(sample.turn_count or 0 for sample in samples) > 0
    assert np.nansum(rows.column("tokens")) == 11 * 7  # one of the 12 crashed
    messages = sim.read(log, steps="message_count").column("steps")
    assert sorted(messages) == sorted(len(sample.messages) for sample in samples)
    assert (rows.account["files_used"], rows.account["rows_found"]) == (1, 12)


def test_the_first_scorer_is_named_and_the_others_can_be_picked(log):
    assert "the score is 'includes', of includes, style.polite, style.brief" in notes(
        sim.analyze(log)
    )
    assert counts(sim.analyze(log, score="style.polite")) == (1 / 2, 12, 1)
    assert counts(sim.analyze(log, score="style.brief")) == (1 / 4, 12, 1)
    assert counts(sim.analyze(log, score="includes")) == (13 / 24, 12, 1)


@pytest.mark.parametrize("column", ["area", "metadata.area"])
def test_metadata_are_columns(log, column):
    assert counts(sim.analyze(log, app=column)) == (((1 + 2 / 3 + 1 / 2) / 3 + 0) / 2, 12, 1)


def test_one_scorer_audits_another(log):
    (agent,) = sim.audit(log, judge="includes", human="style.brief")["agents"]
    # `brief` passes only a, so the three passes in b and c disagree.
    assert (agent["compared"], agent["agreement"]) == (11, approx(8 / 11))


def test_two_models_are_compared(log, tmp_path):
    old = run(tmp_path, "old", OLD)
    found = trajsim("compare", log, old, "mockllm/new", "mockllm/old", "--json").json
    assert found["difference"] == approx((1 / 3 + 2 / 3 + 1 / 2 + 0) / 4)
    assert (found["matched"], found["unscored_a"], found["unscored_b"]) == (4, 1, 0)


def test_two_logs_of_one_model_are_told_apart_by_file(log, tmp_path):
    (again := tmp_path / f"again{log.suffix}").write_bytes(log.read_bytes())
    with pytest.raises(InputError, match="--agent"):
        sim.analyze([log, again])
    assert sim.compare([log, again], log.stem, "again", agent="")["difference"] == 0


def test_a_truncated_log_is_refused(log, tmp_path):
    whole = log.read_bytes()
    (cut := tmp_path / f"cut{log.suffix}").write_bytes(whole[: len(whole) // 2])
    done = trajsim("analyze", cut)
    assert (done.code, done.out) == (2, "") and cut.name in done.err


def test_samples_marked_as_invalid_are_unscored(log, tmp_path):
    whole = read_eval_log(log)
    wrong = [sample.uuid for sample in whole.samples if sample.id == "d"]
    marked = tmp_path / f"marked{log.suffix}"
    write_eval_log(invalidate_samples(whole, wrong, ProvenanceData(author="me")), marked)
    found = sim.analyze(marked)
    assert counts(found) == ((1 + 2 / 3 + 1 / 2) / 3, 12, 4)
    assert "3 of 12 rows without a score: marked as invalid" in notes(found)


def test_a_run_that_stops_early_counts_what_it_planned(tmp_path):
    answers = {"a": "y", "b": "!", "c": "!", "d": "!"}
    path = run(tmp_path, "m", answers, metadata=lambda _: {"app": "mail"}, fail_on_error=True)
    found = sim.analyze(path)
    assert counts(found) == (1, 4, 3) and "planned, but not in the log" in notes(found)


def test_samples_beyond_a_limit_are_not_missing(tmp_path):
    path = run(tmp_path, "m", {"a": "y", "b": "n", "c": "y"}, limit=2)
    assert counts(sim.analyze(path)) == (1 / 2, 2, 0)


def test_a_grader_that_gives_no_grade_is_not_a_fail(tmp_path):
    replies = iter(["I can't say.", "GRADE: C", "GRADE: I"])
    grader = model_graded_qa(model=mock("grader", lambda _: next(replies)))
    found = sim.analyze(run(tmp_path, "m", dict.fromkeys("abc", "y"), [grader, includes()]))
    assert counts(found) == (1 / 2, 3, 1)
    assert "1 of 3 rows without a score: no verdict from 'model_graded_qa'" in notes(found)


def test_scorers_that_skip_a_sample_or_log_their_failure_as_wrong(tmp_path):
    given = {
        "a": None,
        "b": Score(value="I", explanation="Grade not found in model output: hm"),
        "c": Score(value=0, reason="scoring_failed"),
        "d": Score(value="N"),
        "e": Score(value="C"),
    }

    @scorer(metrics=[accuracy()])
    def moody():
        async def score(state, target):
            return given[state.sample_id]

        return score

    path = run(tmp_path, "m", dict.fromkeys(given, "y"), [moody(), includes()])
    assert counts(sim.analyze(path)) == (1 / 2, 5, 3)


def test_a_log_without_samples_is_refused(tmp_path):
    with pytest.raises(InputError, match="holds no samples"):
        sim.analyze(run(tmp_path, "m", {"a": "y"}, log_samples=False))


def rewritten(path, change):
    log = read_eval_log(path)
    change(log)
    write_eval_log(log, changed := path.with_name(f"changed{path.suffix}"))
    return changed


def stated(found):
    (check,) = found["agents"][0]["stated"]
    return approx(check["value"]), check["reason"]


def test_inspects_own_figure_agrees(log):
    assert stated(sim.analyze(log)) == (13 / 24, None)
    assert stated(sim.analyze(log, score="style.brief")) == (1 / 4, None)


@pytest.mark.slow
def test_long_metadata_is_kept(tmp_path):
    def review(sample):
        passed = sample > "d"
        return {"review": {"passed": passed, "why": "Fine." if passed else "Wrong. " * 300}}

    path = run(tmp_path, "m", dict.fromkeys("abcdefghij", "y"), metadata=review)
    (agent,) = sim.audit(path, judge="includes", human="review.passed")["agents"]
    assert (agent["compared"], agent["agreement"]) == (10, approx(0.6))


def test_each_epoch_has_its_own_metadata(log):
    def label(whole):
        for sample in whole.samples:
            verdict = sample.scores["includes"].value if sample.scores else None
            sample.metadata = {"label": verdict}

    (agent,) = sim.audit(rewritten(log, label), judge="includes", human="label")["agents"]
    assert (agent["compared"], agent["kappa"]) == (11, approx(1))


@pytest.mark.slow
def test_a_score_corrected_by_an_edit_counts(tmp_path):
    def correct(whole):
        edit_score(whole, "a", "model_graded_qa", ScoreEdit(value="C"))
        edit_score(
            whole,
            "b",
            "model_graded_qa",
            ScoreEdit(explanation="Grade not found in model output: still"),
        )
        edit_score(whole, "c", "model_graded_qa", ScoreEdit(value="I"))

    grader = model_graded_qa(model=mock("grader", lambda _: "I can't say."))
    path = run(tmp_path, "m", {"a": "y", "b": "y", "c": "!"}, grader)
    assert counts(sim.analyze(rewritten(path, correct))) == (1 / 2, 3, 1)


@pytest.mark.slow
def test_a_crash_counts_under_score_on_error(tmp_path):
    found = sim.analyze(run(tmp_path, "m", {"a": "y", "b": "!"}, score_on_error=True))
    assert counts(found) == (1 / 2, 2, 0) and stated(found) == (1 / 2, None)


@pytest.mark.slow
def test_the_headline_metric_picks_the_scorer(tmp_path):
    task = {"headline_metric": "style.brief"}
    path = run(tmp_path, "m", dict.fromkeys("abcd", "y"), [includes(), style()], task=task)
    found = sim.analyze(path)
    assert counts(found) == (1 / 4, 4, 0) and stated(found) == (1 / 4, None)


@pytest.mark.slow
def test_an_epoch_reducer_is_explained(tmp_path):
    path = run(tmp_path, "m", {"a": "yn", "b": "nn"}, epochs=inspect_ai.Epochs(2, "max"))
    found = sim.analyze(path)
    value, reason = stated(found)
    assert counts(found) == (1 / 4, 4, 0) and value == 1 / 2 and "'max'" in reason


@pytest.mark.slow
def test_a_scorer_may_have_a_roles_name(tmp_path):
    @scorer(metrics=[accuracy()])
    def rubric():
        async def score(state, target):
            return Score(value=0.5 if state.sample_id == "a" else 1)

        return score

    assert counts(sim.analyze(run(tmp_path, "m", {"a": "yy", "b": "yy"}, rubric()))) == (0.75, 4, 0)


@pytest.mark.slow
def test_two_tasks_whose_sample_ids_collide(tmp_path):
    logs = [
        run(tmp_path, "m", {"a": "y"}, task={"name": "short"}),
        run(tmp_path, "m", dict.fromkeys("abc", "n"), task={"name": "long"}),
    ]
    (agent,) = sim.analyze(logs, app="")["agents"]
    assert (agent["estimate"], agent["tasks"]) == (1 / 4, 4)
