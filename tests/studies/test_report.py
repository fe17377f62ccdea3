"""A study's report: its finding, labels and figures."""

import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studykit import EXPERIMENT, PLAN, make_study

import sim
from sim.output import figures, markdown
from sim.output.document import Heading, Paragraph, Picture, Table
from sim.studies.plan import Plan
from sim.studies.report import charts
from sim.studies.report.charts import Point
from sim.studies.report.curves import curves_of
from sim.studies.report.labels import Labels

WORDS = """
[[findings]]
passes = ["C1"]
text = "Heads are common: {heads}, and {heads under never} without them."

[[findings]]
fails = ["C1"]
text = "Heads are rare."
"""


def run(root, more="", plan=PLAN, experiment=EXPERIMENT, **options):
    make_study(root, 'question = "How often?"\n' + plan + more, experiment)
    return sim.run("coins", root=root, **options)


def text_of(result):
    return markdown.render(result.document())


def table(result, name):
    return next(b for b in result.document().blocks if isinstance(b, Table) and b.name == name)


def labels_for(families, **keys):
    world = sim.world("benchmark")
    tables = {name: {} for name in families}
    plan = Plan(format=2, title="T", seed=1, replicates=2, families=tables, **keys)
    return Labels.of(plan, dict.fromkeys(families, world))


def test_a_report_opens_with_the_question_finding_and_figure_and_ends_with_parameters(tmp_path):
    result = run(tmp_path, WORDS)
    blocks = result.document().blocks
    opening = blocks[: blocks.index(Heading("Verdicts"))]
    said = {block.lead: block.text for block in opening if isinstance(block, Paragraph)}
    assert said["Question."] == "How often?"
    assert f"common: {result['heads'].mean:.1%}, and 0.0% without" in said["Finding."]
    assert isinstance(opening[-1], Picture) and "paper's values" in opening[-1].caption
    assert [block for block in blocks if isinstance(block, Heading)][-1].text == "Parameters"


@pytest.mark.parametrize(
    ("heads", "verdict", "said"),
    [(0.5, "pass", "are common"), (0.1, "fail", "are rare"), (0.4, "inconclusive", "undecided")],
)
def test_the_finding_follows_the_verdict(tmp_path, heads, verdict, said):
    result = run(tmp_path, WORDS, set={"heads": heads})
    assert (result.verdict("C1"), result.passed("C1")) == (verdict, verdict == "pass")
    for text in text_of(result), result._repr_markdown_():
        assert [words for words in ("are common", "are rare", "undecided") if words in text] == [
            said
        ]


def test_without_findings_the_verdicts_are_spelled_out(tmp_path):
    result = run(tmp_path, set={"heads": 0.1})
    assert "**C1 does not hold.** “Heads come up often.”" in text_of(result)
    assert f"gives {result.text('heads')} for “heads”, and the claim needs over 40%" in text_of(
        result
    )


def test_without_claims_the_finding_is_how_well_the_paper_is_matched(tmp_path):
    plan = PLAN.partition("[[claims]]")[0]
    assert "matches 0 of 1 within" in run(tmp_path, plan=plan)._repr_markdown_()
    assert "matches 1 of 1 within" in run(tmp_path, plan=plan, set={"heads": 0.7})._repr_markdown_()


def test_a_mean_is_not_rounded_onto_its_threshold(tmp_path):
    experiment = EXPERIMENT + "\ndef measure(run):\n    return {'heads': 0.40004}\n"
    assert table(run(tmp_path, experiment=experiment), "conditions").rows[0][2] == "40.004%"


@pytest.mark.parametrize(
    ("keys", "use"),
    [
        ("", "target"),
        ("held_out = true", "held out"),
        ('kind = "other"', "not held out"),
        ('kind = "other"\nfitted = true', "fitted by hand"),
    ],
)
def test_the_paper_table_says_how_each_value_was_used(tmp_path, keys, use):
    shown = table(run(tmp_path, plan=PLAN.replace("n = 400", f"n = 400\n{keys}")), "paper")
    assert shown.rows[0][shown.header.index("In tuning")] == use


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('[[findings]]\ntext = "{haeds}"', r"findings\[1\].*'heads'"),
        ('[[findings]]\ntext = "{heads under nevr}"', r"findings\[1\].*'never'"),
        ('[[findings]]\ntext = "a"\npasses = ["C2"]', r"findings\[1\].*'C2'"),
        ('[[figures]]\nname = "../a"', "letters, digits"),
        ('[[figures]]\nname = "a"\nmeasurements = ["tails"]', r"figures\[a\].*'tails'"),
        ('[[figures]]\nname = "papr"', "figures.*'paper'"),
    ],
)
def test_a_mistake_in_the_reports_keys_is_named(tmp_path, more, message):
    with pytest.raises(sim.InputError, match=message):
        run(tmp_path, more).document()


def test_a_label_that_names_nothing_is_noted(tmp_path):
    (note,) = run(tmp_path, '[labels]\nhaeds = "a"\nfair = "b"').summary().notes
    assert "'haeds'" in note and "'heads'" in note


def test_parameter_tables_fit_a_page(tmp_path):
    more = "".join(f"[families.f{n}]\nheads = {n / 40}\nkept = {n / 50}\n" for n in range(30))
    (shown,) = (b for b in run(tmp_path, more).document().blocks[-2:] if isinstance(b, Table))
    assert shown.header == ["Family", "heads", "kept"] and len(shown.rows) == 31


@pytest.mark.parametrize(
    ("name", "label", "text"),
    [
        ("gpt-5.5.pass^2[airline]", "gpt-5.5: pass^2 (airline)", "25.0%"),
        ("a.success[1]@small", "Alice: success rate (1 app, on 50 tasks)", "25.0%"),
        ("a.score[length 10-<30]", "Alice: mean score (length 10–<30)", "25.0%"),
        ("a.score_drop[1,7+]", "Alice: drop in mean score (1 app to 7+ apps)", "25.0 points"),
        ("a.score - gpt-5.5.score", "Alice minus gpt-5.5: mean score", "25.0 points"),
        ("a.pass@4 - a.pass^4", "Alice: pass@4 minus pass^4", "25.0 points"),
        ("a.steps", "Alice: mean length", "0.250 steps"),
        ("own.mean_error[25]", "own: mean error (25)", "0.250"),
        ("own.cost", "own: cost", "0.250 dollars"),
    ],
)
def test_labels_and_units(name, label, text):
    keys = {"labels": {"a": "Alice"}, "units": {"cost": "dollars"}, "sizes": {"small": 50}}
    labels = labels_for(["a", "gpt-5.5"], **keys)
    assert (labels.label(name), labels.text(name, 0.25)) == (label, text)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.floats(1e-6, 1 - 1e-6))
def test_a_percentage_is_close_and_never_falsely_all_or_none(value):
    shown = float(labels_for(["a"]).text("a.success", value).removesuffix("%"))
    assert abs(shown - 100 * value) <= 0.0501 and 0 < shown < 100


def points(names):
    return [Point(name, 1 / (2 + at), 0.1, 0.6, 0.4, 0.05) for at, name in enumerate(names)]


def test_curves_are_found_and_put_in_order():
    names = ["a.pass^10", "a.success", "a.pass^2", "a.score[length 30+]", "a.score[length <30]"]
    curves, rest = curves_of(points([*names, "a.steps"]), labels_for(["a"]))
    assert [(each.name, each.ticks) for each in curves] == [
        ("pass_k", ["1", "2", "10"]),
        ("score_by_length", ["<30", "30+"]),
    ]
    assert [point.measurement for point in rest] == ["a.steps"]


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    st.sets(
        st.tuples(
            st.sampled_from(["a.", "b.", ""]),
            st.sampled_from(["success", "pass^1", "pass^2", "pass@2", "score", "own"]),
            st.sampled_from(["", "[1]", "[2-3]", "[retail]", "[airline]", "[retail,length 9+]"]),
        ).map("".join),
        max_size=10,
    )
)
def test_every_measurement_is_drawn_once(names):
    curves, rest = curves_of(points(sorted(names)), labels_for(["a", "b"]))
    on_curves = [stop.point for each in curves for stops in each.stops.values() for stop in stops]
    assert sorted(point.measurement for point in on_curves + rest) == sorted(names)


def test_a_curve_shows_the_simulated_and_the_published_values():
    given = points(["a.pass^1", "a.pass^2"])
    (picture,) = charts.pictures(given, labels_for(["a"]))
    with figures.styled():
        drawn = [list(line.get_ydata()) for line in picture.draw().axes[0].lines]
    assert [100 * point.value for point in given] in drawn and drawn.count([40]) == 2


@pytest.mark.slow
def test_many_agents_and_undefined_values_are_drawn():
    agents = [f"agent {number}" for number in range(25)]
    given = points([f"{agent}.pass^{k}" for agent in agents for k in (1, 2)])
    given += [Point("agent 1.steps", math.nan, math.nan, math.nan)]
    drawn = charts.pictures(given, labels_for(agents))
    assert [picture.name for picture in drawn] == ["pass_k", "pass_k_2", "paper", "measurements"]
    with figures.styled():
        svgs = b"".join(figures.svg(picture.draw()) for picture in drawn)
    assert all(f">{agent}<".encode() in svgs for agent in agents)


def test_an_amendment_shows_a_moved_threshold_before_additions_and_long_text():
    from sim.studies.report.appendix import _readable

    moved = "claims[C1].conditions[x].threshold: 0.3 → 0.2"
    changes = ['question: (none) → "Why?"', f'about: "{"a" * 99}" → "{"b" * 99}"', moved]
    assert _readable(changes) == [
        moved,
        "about: changed; the registration has the text",
        changes[0],
    ]
