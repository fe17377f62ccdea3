"""Exporting a frozen study, and compiling what was exported."""

import csv
import html.parser
import json
import re
import shutil
import subprocess
from importlib import metadata
from pathlib import Path

import pytest
from drawkit import ABILITIES, add_claim, with_draws
from hypothesis import given, settings
from hypothesis import strategies as st
from studykit import EXPERIMENT, OFFLINE, PLAN, edit, make_frozen_study, make_study, trajsim

import sim
from sim.exporting import formats, numbers
from sim.exporting.checking import Copy
from sim.exporting.numbers import Entry
from sim.output import latex
from sim.output.document import Table
from sim.studies.setting import Setting
from sim.studies.study import BUNDLED, load

HOSTILE = (
    "\\input{x} 5% #1 $a_b^^41$ & ~ <script>x</script> | -- `` [*] Zoë Łą 模型 ж α≥ \x1b[2J\x00"
)
NAME = "a%b #{ <i>模 ^^M\\"
HOSTILE_PLAN = f"""
format = 2
title = {json.dumps(HOSTILE, ensure_ascii=False)}
question = {json.dumps(HOSTILE.replace("{x}", ""), ensure_ascii=False)}
limits = [{json.dumps("[" + HOSTILE, ensure_ascii=False)}]
seed = 3
replicates = 5
world = "coins"
sizes = {{ tasks = 50 }}
families.{json.dumps(NAME, ensure_ascii=False)}.heads = 0.5
units.heads = "$ & %"
labels.heads = {json.dumps(HOSTILE, ensure_ascii=False)}
paper = [{{ measurement = "heads", value = 0.7, n = 40, source = "A & B_c 100%" }}]

[[claims]]
id = "[C#1]"
text = {json.dumps(HOSTILE, ensure_ascii=False)}
role = "structural"
conditions = [{{ measurement = "heads", comparison = ">", threshold = 0.1 }}]
show = [{json.dumps(NAME, ensure_ascii=False)}, "never"]
"""
HOSTILE_EXPERIMENT = (
    EXPERIMENT.replace('"fair"', repr(NAME)).replace(
        '{"heads":', f'{{{NAME!r}: -1.5, "never": float("nan"), "heads":'
    )
    + f"""
def discussion(result):
    return {HOSTILE!r} + "\\n\\n- **bold** `a_b` ![x](x.png)\\n\\n| a | b |\\n|-|-|\\n| 1% | [2] |"
"""
)


@pytest.fixture(scope="module")
def coins(tmp_path_factory):
    root = make_frozen_study(tmp_path_factory.mktemp("coins"))
    sim.export("coins", root / "results", root=root)
    return root


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    root = make_study(tmp_path_factory.mktemp("odd"), HOSTILE_PLAN, HOSTILE_EXPERIMENT, "odd")
    sim.register("odd", root=root)
    sim.freeze("odd", root=root)
    done = sim.export("odd", root / "results", root=root)
    assert any("lacks some of its letters" in note for note in done.notes)
    return root / "results"


def keys(folder):
    with (folder / "keys.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def pdflatex(folder, source=None, name="manuscript"):
    """The exit code, the log, and the PDF's text."""
    if not (shutil.which("pdflatex") and shutil.which("pdftotext")):
        pytest.skip("pdflatex or pdftotext is not installed")
    if source is not None:
        (folder / f"{name}.tex").write_text(source, encoding="utf-8")
    (folder / f"{name}.pdf").unlink(missing_ok=True)
    command = ["pdflatex", "-interaction=nonstopmode", "-no-shell-escape", f"{name}.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True)
    text = subprocess.run(["pdftotext", f"{name}.pdf", "-"], cwd=folder, capture_output=True)
    log = done.stdout.decode(errors="replace").replace("\n", "")
    return done.returncode, log, " ".join(text.stdout.decode().split())


def manuscript(body, preamble=r"\input{results/numbers.tex}"):
    return f"\\documentclass{{article}}\n{preamble}\n\\begin{{document}}\n{body}\n\\end{{document}}"


def test_the_exported_numbers_are_the_frozen_ones(coins):
    (frozen,) = csv.DictReader((coins / "outputs/coins/measurements.csv").read_text().splitlines())
    cited = {(row["name"], row["field"]): row["text"] for row in keys(coins / "results")}
    assert cited["heads", "value"] == f"{float(frozen['mean']):.1%}"
    for field, column in ("raw", "mean"), ("rawlow", "low"), ("rawhigh", "high"):
        assert cited["heads", field] == frozen[column]
    assert cited["heads", "paper"] == "70%" and cited["heads under never", "value"] == "0.0%"
    assert (cited["C1", "verdict"], cited["C1 under never", "verdict"]) == ("pass", "fail")
    fingerprint = sim.verify("coins", root=coins)[0].fingerprint
    for name in "numbers.tex", "_variables.yml", "report.html", "tables/paper.tex":
        assert fingerprint in (coins / "results" / name).read_text("utf-8")


@pytest.mark.slow
def test_export_simulates_nothing_and_gives_the_same_bytes(coins, tmp_path, monkeypatch):
    monkeypatch.delattr(Setting, "evaluate")
    done = trajsim("export", "coins", "--root", coins, "--out", tmp_path, "--json").json
    assert any(name.endswith(".pdf") for name in done["files"])
    for path in map(Path, done["files"]):
        assert path.read_bytes() == (coins / "results" / path.relative_to(tmp_path)).read_bytes()


def test_export_refuses_what_is_not_frozen_and_keeps_a_users_files(tmp_path, monkeypatch):
    monkeypatch.chdir(make_frozen_study(tmp_path))
    make_study(tmp_path, name="fresh")
    assert "trajsim freeze fresh" in trajsim("export", "fresh", "--out", "a").err
    Path("numbers.tex").write_text("Mine")
    assert trajsim("export", "coins", "--out", ".").code == 2
    assert Path("numbers.tex").read_text() == "Mine" and not Path("report.html").exists()
    edit(Path("outputs/coins/measurements.csv"), "heads,0.", "heads,1.")
    assert "trajsim verify coins" in trajsim("export", "coins", "--out", "a").err
    assert not Path("a").exists()


def test_a_trajsim_that_is_not_installed_offers_no_wheel(coins, monkeypatch):
    study = load("coins", coins)
    assert Copy.of(study, False).commands.lines[0].endswith(".whl")
    monkeypatch.setattr(metadata, "distribution", lambda _: metadata.Distribution.from_name("-"))
    copy = Copy.of(study, False)
    assert ".whl" not in copy.commands.lines[0] and "not installed" in copy.notes()[0]


def test_a_leads_interval_has_its_margin(tmp_path):
    plan = PLAN.replace("threshold = 0.4", 'threshold = 0.4, margin = "reach"')
    make_study(tmp_path, plan, EXPERIMENT.replace('{"heads":', '{"reach": 0.2, "heads":'))
    result = sim.run("coins", root=tmp_path)
    fields = {each.key: each.fields for each in numbers.entries(result.evidence, [], [])}["heads"]
    assert float(fields["rawlow"]) == pytest.approx(result["heads"].low - 0.2)
    assert float(fields["rawhigh"]) == pytest.approx(result["heads"].high + 0.2)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.sets(st.text("a_.-% ^+[", max_size=3), max_size=12))
def test_no_two_names_share_a_key(names):
    entries = [Entry("measurement", name, {"value": "1"}) for name in names]
    rows = list(csv.DictReader(formats.key_table(entries).splitlines()))
    assert len({row["latex"] for row in rows}) == len({row["quarto"] for row in rows}) == len(names)


@pytest.mark.slow
def test_a_manuscript_compiles_with_every_number_and_not_with_a_missing_one(coins):
    rows = keys(coins / "results")
    code, log, text = pdflatex(coins, manuscript("\n\n".join(f"({r['latex']})" for r in rows)))
    assert code == 0, log
    for row in rows:
        if row["field"] in ("value", "interval", "raw", "paper", "verdict", "holds"):
            assert f"({row['text']})" in text
    for missing in r"\simvalue{tails}", r"\simverdict{heads}", r"\simvalue[dice]{heads}":
        code, log, text = pdflatex(coins, manuscript(rf"\section{{A {missing}}}"))
        assert code != 0 and "has no" in log and "??" in text


@pytest.mark.slow
def test_two_studies_in_one_manuscript_must_be_named(coins, hostile):
    shutil.copytree(hostile, coins / "other", dirs_exist_ok=True)
    both = r"\input{results/numbers.tex}\input{other/numbers.tex}"
    raw = next(row["text"] for row in keys(coins / "results") if row["field"] == "raw")
    code, log, text = pdflatex(
        coins, manuscript(r"\simraw[coins]{heads} \simraw[odd]{never}", both)
    )
    assert code == 0 and text.startswith(f"{raw} undefined"), log
    code, log, _ = pdflatex(coins, manuscript(r"\simvalue{heads}", both))
    assert code != 0 and "Several studies" in log


@pytest.mark.slow
def test_a_title_in_capitals_cites_its_number_and_never_another(tmp_path):
    values = {"a.rate": "11%", "é": "22%", "cd": "55%", "Cd": "66%"}
    entries = [Entry("measurement", key, {"value": text}) for key, text in values.items()]
    (tmp_path / "numbers.tex").write_text(formats.latex("mine", "f", entries), encoding="utf-8")

    def titled(title):
        source = manuscript(rf"\title{{{title}}}\maketitle Text", r"\input{numbers.tex}")
        return pdflatex(tmp_path, source.replace("{article}", "{amsart}"))

    code, log, text = titled(r"Got \simvalue{a.rate}, \simvalue[mine]{a.rate}, \simvalue{é}")
    assert code == 0 and "GOT 11%, 11%, 22%" in text, log
    code, log, text = titled(r"Got \simvalue{cd}")
    assert code != 0 and "has no" in log


@pytest.mark.slow
def test_hostile_text_stays_text_in_latex(hostile):
    code, log, text = pdflatex(hostile, name="report")
    assert code == 0 and "Overfull \\vbox" not in log, log
    for words in r"\input{x} 5% #1 $a", "<script>x</script>", "[U+6A21]", r"\x1b[2J\x00":
        assert words in text
    cited = "\n\n".join(row["latex"] for row in keys(hostile))
    tables = "".join(rf"\input{{tables/{path.name}}}" for path in (hostile / "tables").iterdir())
    moving = r"\tableofcontents\section{\simlabel{heads}} $\simvalue{heads}$"
    for preamble in "", r"\usepackage[T1]{fontenc}\usepackage{booktabs,hyperref}":
        (hostile / "manuscript.aux").unlink(missing_ok=True)
        source = manuscript(moving + cited + tables, preamble + r"\input{numbers.tex}")
        for _ in range(2):  # the second run reads what the first wrote for the contents
            code, log, _ = pdflatex(hostile, source)
            assert code == 0, log


@pytest.mark.slow
def test_any_character_compiles_and_a_long_table_breaks_between_pages(tmp_path):
    codes = [*range(0x500), *range(0x1E00, 0x2300), 0xFEFF, 0x1F600, 0x10FFFF]
    rows = [["".join(map(chr, codes[at : at + 8])), at] for at in range(0, len(codes), 8)]
    code, log, text = pdflatex(tmp_path, manuscript(latex.table_file(Table(["A", "B"], rows)), ""))
    assert code == 0 and "Overfull \\vbox" not in log, log
    assert "[U+1F600]" in text


@pytest.mark.slow
def test_from_a_papers_table_to_a_manuscript_that_cites_the_posterior(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("table.csv").write_text("model,n,pass^1,pass^2\na,115,69%,58%\nb,115,46%,33%\n")
    sim.new("mine", table="table.csv")
    with Path("prereg/mine.toml").open("a") as plan:
        plan.write('[[claims]]\nid = "C1"\ntext = "a is better."\nrole = "fitted"\n')
        plan.write('conditions = [{ measurement = "a.rank", comparison = "<", threshold = 1.5 }]\n')
        plan.write('show = ["a.pass^2"]\n')
    sim.tune("mine", adopt=True)
    sim.register("mine")
    (claim,) = sim.freeze("mine").result.to_dict()["claims"]
    sim.export("mine", "results")
    rows = keys(Path("results"))
    cited = {(row["name"], row["field"]): row["text"] for row in rows}
    true = claim["shown"][0]["true"]
    assert cited["a.pass^2", "trueinterval"] == f"{100 * true['low']:.1f} to {true['high']:.1%}"
    assert cited["a.pass^2", "interval"] == cited["a.pass^2", "trueinterval"]
    assert cited["b.pass^2", "interval"] == cited["b.pass^2", "runinterval"]
    assert cited["b.pass^2", "interval"] != cited["b.pass^2", "mcinterval"]
    assert {("C1", "worlds"), ("a.ability", "fitted"), ("b.pass^2", "runinterval")} <= cited.keys()
    code, log, text = pdflatex(tmp_path, manuscript("\n\n".join(row["latex"] for row in rows)))
    assert code == 0 and cited["a.pass^2", "trueinterval"] in text, log


@pytest.mark.slow
def test_an_author_who_cites_a_rejected_fit_is_told(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with_draws("model,n,success\na,40,55%\n", {"a.ability": ABILITIES}, fits=False, p_value=0.0)
    add_claim("C1", "a.success", 0.1)
    sim.register("mine")
    sim.freeze("mine")
    assert "The fit was rejected." in trajsim("export", "mine", "--out", "results").err
    (finding,) = [row["text"] for row in keys(Path("results")) if row["name"] == "finding"]
    assert finding.startswith("The fit was rejected.") and finding.endswith("1 of 1 pass.")


class _Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name == "src"]

    def handle_data(self, data):
        self.text += data


@pytest.mark.slow
def test_hostile_text_stays_text_in_the_page(hostile):
    page = _Page(hostile / "report.html")
    assert not page.tags & {"script", "i", "link"} and {"strong", "table", "img"} <= page.tags
    assert page.sources and all(source.startswith("data:") for source in page.sources)
    assert page.text.count("<script>x</script>") >= 5 and "模型" in page.text
    assert not re.search("[\x00\x1b]", page.text)


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture(scope="module", params=sorted(p.name for p in (BUNDLED / "outputs").iterdir()))
def bundled(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    sim.export(request.param, folder)
    return folder


@pytest.mark.slow
def test_each_bundled_study_compiles(bundled):
    code, log, text = pdflatex(bundled, name="report")
    assert code == 0 and "Overfull \\vbox" not in log and "Finding." in text, log


SIDEWAYS = """[document.documentElement, ...document.querySelectorAll('main *')]
    .filter(each => each.clientWidth && each.scrollWidth > each.clientWidth + 1)
    .map(each => each.innerText.slice(0, 80))"""
DEAD_LINKS = """[...document.links].map(link => link.getAttribute('href'))
    .filter(to => to.startsWith('#') && !document.getElementById(to.slice(1)))"""
SPLIT_IDS = """[...document.querySelectorAll('td[data-label=Id]')].filter(cell => {
    const text = document.createRange();
    text.selectNodeContents(cell);
    return text.getClientRects().length > 1;
}).map(cell => cell.innerText)"""
FIGURE_SCALES = "[...document.images].map(image => image.width / image.naturalWidth)"


@pytest.mark.slow
@pytest.mark.parametrize("width", [390, 1280])
def test_each_bundled_report_reads_in_a_browser(browser, bundled, width):
    page = browser.new_page(viewport={"width": width, "height": 720}, offline=True)
    page.goto((bundled / "report.html").as_uri())
    assert page.evaluate(SIDEWAYS) == [] and page.evaluate(DEAD_LINKS) == []
    assert page.evaluate(SPLIT_IDS) == []
    assert page.locator("nav a").count() > 5 and page.locator("td a").count() > 0
    assert not re.findall(r"\{[^{}]*\}|\bnan\b", page.inner_text("main"))
    # Text of 9.5 points in a figure is then 10 px or more.
    assert all(0.8 <= scale < 2 for scale in page.evaluate(FIGURE_SCALES))
    commands = page.locator(".commands").bounding_box()
    assert commands["y"] + commands["height"] < 720
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})  # A4 within its margins
    assert page.evaluate(SIDEWAYS) == []
    page.close()


@pytest.mark.slow
def test_the_manuals_manuscript_compiles(tmp_path):
    manual = (BUNDLED / "docs/export.md").read_text("utf-8")
    source = re.search(r'title="manuscript.tex"\n(.*?)```', manual, re.DOTALL)[1]
    done = sim.export("mypcbench", tmp_path / "results")
    code, log, text = pdflatex(tmp_path, source)
    assert code == 0 and done.fingerprint in text, log
    assert re.search(r"is perfect on \d\d\.\d% of the tasks", text)


@pytest.mark.slow
def test_the_page_fits_a_phone_and_fetches_nothing(browser, hostile):
    page, requests = browser.new_page(viewport={"width": 360, "height": 700}, offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((hostile / "report.html").as_uri())
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.evaluate(DEAD_LINKS) == []
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
