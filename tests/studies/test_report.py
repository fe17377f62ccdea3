"""A study's report: its finding, labels and figures."""

import math
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from studykit import EXPERIMENT, PLAN, edit, make_study

import sim
from sim.output import figures, markdown
from sim.output.document import Heading, Markdown, Paragraph, Table
from sim.studies import report
from sim.studies.plan import Plan
from sim.studies.report import amendments, charts, claims
from sim.studies.report.charts import Point
from sim.studies.report.curves import curves_of
from sim.studies.report.labels import Labels
from sim.studies.verdicts import summarise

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
    blocks = [*claims.manuscript_tables(result.evidence), *result.document().blocks]
    return next(block for block in blocks if isinstance(block, Table) and block.name == name)


def labels_for(families, **keys):
    world = sim.world("benchmark")
    tables = {name: {} for name in families}
    plan = Plan(format=2, title="T", seed=1, replicates=2, families=tables, **keys)
    return Labels.of(plan, dict.fromkeys(families, world))


def opening_of(result):
    return text_of(result).partition("**Contents.**")[0]


def test_a_report_opens_with_the_question_source_claims_and_finding(tmp_path):
    plan = 'about = "It is from Table 2. That has coins. More follows."\n' + PLAN
    result = run(tmp_path, WORDS, plan)
    blocks = result.document().blocks
    opening = blocks[: blocks.index(Heading("Verdicts"))]
    said = {b.lead: b.text for b in opening if isinstance(b, Paragraph) and b.tone == "plain"}
    assert list(said) == ["Question.", "Source.", "Claims.", "Finding."]
    assert said["Source."] == "It is from Table 2. That has coins."
    assert f"common: {result['heads'].mean:.1%}, and 0.0% without" in said["Finding."]
    picture, contents = opening[-2:]
    assert picture.label == "Figure 1" and "paper's values" in picture.caption
    assert (contents.headings[0], contents.headings[-1]) == ("Verdicts", "Parameters")


@pytest.mark.parametrize(("failures", "in_the_opening"), [(8, 8), (9, 0)])
def test_many_failures_are_named_first_and_spelled_out_later(tmp_path, failures, in_the_opening):
    more = "".join(
        f'[[claims]]\nid = "F{number}"\ntext = "Never"\nrole = "held-out"\n'
        'conditions = [{ measurement = "heads", comparison = "<", threshold = 0.01 }]\n'
        for number in range(failures)
    )
    result = run(tmp_path, WORDS + more)
    assert f"and F{failures - 1} fail" in opening_of(result)
    assert opening_of(result).count("fails.** “Never”") == in_the_opening
    assert text_of(result).count("fails.** “Never”") == failures


def test_each_claim_links_to_its_own_numbered_table(tmp_path):
    more = "".join(
        f'[[claims]]\nid = "{name}"\ntext = "Claim {name}"\nrole = "held-out"\n'
        f'conditions = [{{ measurement = "heads", comparison = "<", threshold = {limit} }}]\n'
        for name, limit in (("a.b", 0.7), ("ab", 0.8))
    )
    result = run(tmp_path, more)
    tables = [block for block in result.document().blocks if isinstance(block, Table)]
    assert [each.label for each in tables] == [f"Table {n + 1}" for n in range(len(tables))]
    needs = {each.label: each.rows[0][3] for each in tables if "Needs" in each.header}
    linked = {row[0]: needs[str(row[-1])] for row in tables[0].rows}
    assert list(linked.items()) == [("a.b", "under 70%"), ("ab", "under 80%"), ("C1", "over 40%")]
    assert "(#claim-ab-pass)" in text_of(result) and "(#claim-ab-pass-1)" in text_of(result)


@pytest.mark.parametrize(
    ("heads", "verdict", "said"),
    [(0.5, "pass", "are common"), (0.1, "fail", "are rare"), (0.4, "inconclusive", "C1 is incon")],
)
def test_the_finding_follows_the_verdict(tmp_path, heads, verdict, said):
    result = run(tmp_path, WORDS, set={"heads": heads})
    assert (result.verdict("C1"), result.passed("C1")) == (verdict, verdict == "pass")
    for text in text_of(result), result._repr_markdown_():
        found = [w for w in ("are common", "are rare", "C1 is incon", "undecided") if w in text]
        assert found == [said]


def test_a_failed_claim_is_spelled_out_whatever_the_findings_say(tmp_path):
    result = run(tmp_path, WORDS, set={"heads": 0.1})
    assert "**C1 fails.** “Heads come up often.”" in opening_of(result)
    assert f"is {result.text('heads')}, and the claim needs over 40%" in opening_of(result)


def test_a_prediction_that_was_a_target_is_doubted_where_it_is_counted(tmp_path):
    text = opening_of(run(tmp_path, plan=PLAN.replace('"structural"', '"held-out"')))
    assert "1 of 1 pass.\n  - The claim C1 is labelled held-out, but heads is a tuning" in text


@pytest.mark.parametrize(
    ("tested", "measured", "is_open"),
    [
        ("lead_low", {"lead": 0.6, "lead_low": 0.3}, True),
        ("lead_low", {"lead": 0.6, "lead_low": 0.5}, False),
        ("lead_high", {"lead": 0.2, "lead_high": 0.3}, False),
        ("gap", {"gap": 0.6, "gap_margin": 0.3}, True),
        ("rate_low", {"rate": 0.6, "rate_low": 0.3}, False),
    ],
)
def test_a_lead_tested_without_its_margin_is_said_to_be_open(tmp_path, tested, measured, is_open):
    plan = PLAN.replace('{ measurement = "heads"', f'{{ measurement = "{tested}"')
    experiment = EXPERIMENT.replace('{"heads":', f'{measured} | {{"heads":')
    text = run(tmp_path, plan=plan, experiment=experiment)._repr_markdown_()
    assert ("is 0.600 ± 0.300. The verdict stands" in text) == is_open == ("stands" in text)
    assert ("a lead from a tie" in text) == (is_open and tested != "gap")


def test_a_word_is_given_before_it_is_used_and_only_if_it_is(tmp_path):
    make_study(tmp_path, 'question = "Does the world give pass^k?"\n' + PLAN + WORDS)
    edit(tmp_path / "prereg/coins.toml", "Heads are common", "This family's heads are common")
    text = opening_of(sim.run("coins", root=tmp_path))
    for word, meaning in ("world", "world is a"), ("pass^k", "pass^k is"), ("family", "family is"):
        assert text.index(word) == text.index(meaning)
    assert "pass@k" not in text


def test_a_rejected_fit_opens_the_report_and_a_caution_stands_under_its_claim(tmp_path):
    evidence = run(tmp_path, plan=PLAN.partition("[[claims]]")[0]).evidence
    fit = {"fits": False, "settled": True, "hardest": ["heads"], "parameters": []}
    fit |= {"draws": 9, "true_tasks": 9, "priors": ""}
    rejected = replace(evidence, data={**evidence.data, "posterior": fit})
    for first in report.blocks(rejected, "", {})[0], report.summary(rejected).blocks[0]:
        assert first.lead == "The fit was rejected." and "“heads”" in first.text

    cautious = replace(run(tmp_path).evidence, cautions={"C1": ["It extrapolates."]})
    full = markdown.render_blocks(report.blocks(cautious, "", {}))
    assert "It extrapolates." in full.partition("### Claim C1")[2].partition("##")[0]
    assert "It extrapolates." in markdown.render(report.summary(cautious))


@pytest.mark.parametrize(
    ("values", "unit", "interval", "discussed"),
    [
        ("3.0", "", "never varied", "3.000 3.000 0.000"),
        ("1.0", "%", "83.8 to 100.0%", "1.000 1.000 0.000"),
        ("0.9 * (next(count) % 30 == 0)", "%", "0.0 to 11.3%", "0.000 0.113 0.030"),
        ("0.9 * (next(count) % 30 == 0)", "points", "-5.3 to 11.3 points", "-0.053 0.113 0.030"),
    ],
)
def test_no_interval_leaves_its_range_and_the_frozen_one_stays(
    tmp_path, values, unit, interval, discussed
):
    experiment = EXPERIMENT + (
        "import itertools\ncount = itertools.count()\n"
        f"def measure(run):\n    return {{'heads': {values}}}\n"
        "def discussion(result):\n"
        "    return '{0.low:.3f} {0.high:.3f} {0.se:.3f}'.format(result['heads'])\n"
    )
    result = run(tmp_path, f'[units]\nheads = "{unit}"', experiment=experiment, threads=1)
    assert table(result, "conditions").rows[0][3] == interval and discussed in text_of(result)
    frozen = summarise(result.replicates["heads"].to_numpy(), 3)
    assert result["heads"] == pytest.approx(frozen, abs=1e-5) and frozen.se > 0


def test_a_published_rates_bar_stays_in_range():
    (picture,) = charts.pictures([Point("a.success", 0.1, 0.1, 0.1, 0.02, 0.05)], labels_for(["a"]))
    with figures.styled():
        (bar,) = picture.draw().axes[0].containers[0].lines[2][0].get_segments()
    assert bar[:, 0].tolist() == pytest.approx([0, 12])


def test_a_discussions_tables_are_set_apart_unless_they_have_markup():
    plain, marked = "| a | b |\n|-|-|\n| 1 | x \\| y |", "| a |\n|-|\n| [b](c) |"
    assert markdown.with_tables_apart(f"One\n\n{plain}\n\nTwo\n\n{marked}") == [
        Markdown("One"),
        Table(["a", "b"], [["1", "x | y"]]),
        Markdown(f"Two\n\n{marked}"),
    ]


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


def test_an_amendment_shows_what_bears_on_a_verdict_and_counts_the_rest():
    changes = [f"families.a.p{number}: 0.1 → 0.2" for number in range(30)]
    changes += ['findings[1].text: (none) → "It is {heads}."', "measured.heads.se: 0.0 → 0.1"]
    changes += ["seed: 1 → 2", "measured.heads.mean: 0.5 → 0.6", 'claims[C2].id: "C2" → (none)']
    changes += ['claims[C2].text: "A" → (none)', "claims[C1].conditions[x[1]].threshold: 0.3 → 0.2"]
    assert amendments.readable(changes) == [
        "Claim C2 was removed.",
        "Claim C2, text: A → removed.",
        "Claim C1, threshold of x[1]: 0.3 → 0.2.",
        "seed: 1 → 2.",
        "heads.mean: 0.5 → 0.6.",
        "30 parameters were set, in a.",
        "Other changes (wording, additions, derived numbers): 2.",
    ]
