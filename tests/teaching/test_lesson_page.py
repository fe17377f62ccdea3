"""The lesson's page, in headless Chromium."""

import math
import re
import shutil
import subprocess

import pytest
from scipy.stats import betabinom
from studykit import OFFLINE, trajsim

pytestmark = pytest.mark.slow
PHONE, PROJECTOR = {"width": 340, "height": 640}, {"width": 1024, "height": 768}


@pytest.fixture(scope="module")
def lesson(tmp_path_factory):
    path = tmp_path_factory.mktemp("lesson") / "lesson.html"
    assert trajsim("teach", "--html", path).code == 0
    return path


@pytest.fixture(scope="module")
def browser():
    reason = "the browser test needs Chromium on PATH, and the extra `browser`"
    api = pytest.importorskip("playwright.sync_api", reason=reason)
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip(reason)
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def page(browser, lesson):
    page, complaints, requests = browser.new_page(), [], set()
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("request", lambda request: requests.add(request.url))
    page.goto(lesson.as_uri())
    yield page
    page.close()
    assert (complaints, requests) == ([], {lesson.as_uri()})


def chapter(page, number):
    return page.locator(f"#chapter-{number}")


def reveal(page):
    page.get_by_role("button", name="Show every answer").click()


def move(section, **notches):
    for name, notch in notches.items():
        section.locator(f"input[name={name}]").fill(str(notch))


def readouts(section):
    return section.locator(".readouts b").all_inner_texts()


def failures_by_task(section):
    script = "tasks => tasks.map(task => task.querySelectorAll('.fail').length)"
    return section.locator(".task").evaluate_all(script)


def beta_binomial(percent, rubrics, tenths):
    s, score = 10 / tenths - 1, percent / 100
    return 100 * betabinom.pmf(rubrics, rubrics, score * s, (1 - score) * s)


def test_the_page_is_small(lesson):
    assert lesson.stat().st_size < 2 * 10**6


def test_the_sliders_give_scipys_numbers(page):
    reveal(page)
    for percent, rubrics, tenths, stress in (87, 6, 3, 20), (60, 20, 9, 40), (99, 1, 1, 1):
        for number in 2, 3, 4:
            move(chapter(page, number), pass_rate=percent, rubrics=rubrics, correlation=tenths)
        move(chapter(page, 4), stress=stress)
        one, many = (beta_binomial(score, rubrics, tenths) for score in (percent, percent - stress))
        effective = math.log(one / 100, percent / 100)
        assert readouts(chapter(page, 3)) == [f"{percent}%", f"{one:.1f}%", f"{effective:.2f}"]
        assert readouts(chapter(page, 4)) == [
            f"{percent}% → {percent - stress}%",
            f"{one:.1f}% → {many:.1f}%",
            f"{(one - many) / stress:.2f}",
        ]
        failures = failures_by_task(chapter(page, 2))
        assert sum(failures) == rubrics * (100 - percent)
        assert failures.count(0) == chapter(page, 2).locator(".task .star").count() == round(one)


def test_the_readouts_and_the_tables_round_alike(page):
    reveal(page)
    first = chapter(page, 1)
    for row in first.locator("table").last.locator("tr").all_inner_texts()[1:]:
        rubrics, _, perfect = row.split()
        move(first, rubrics=rubrics)
        assert readouts(first)[1] == perfect
    move(first, pass_rate=50, rubrics=4)
    assert (
        readouts(first)[1] == "6.3%"
        and "= 6.3%" in trajsim("teach", "--pass-rate", 0.5, "--rubrics", 4).out
    )


def test_the_real_points_stand_at_their_rates(page):
    reveal(page)
    for number, expected in (3, [66]), (5, [66, 36]), (6, [42, 27.3, 22, 20]):
        drawing = chapter(page, number).locator("figure > svg")
        rules = drawing.locator(".rule").evaluate_all("all => all.map(rule => rule.getBBox().y)")
        rings = [float(ring.get_attribute("cy")) for ring in drawing.locator(".ring").all()]
        percents = [100 * (y - rules[0]) / (rules[-1] - rules[0]) for y in rings]
        assert percents == pytest.approx(expected, abs=0.001)


def test_nothing_is_given_away_before_its_guess(page):
    before = page.locator("main").inner_text()
    for spoiler in "35.8", "56.1", "3.09", "1.72", "57%", "27.3", "✓", "orrelation", "interval":
        assert spoiler not in before
    assert page.locator(".explorer:visible").count() == 0

    page.get_by_role("button", name="About 70%").press("Enter")
    page.get_by_role("button", name="About 35%").press("Enter")  # too late
    assert page.locator(".answer:visible").all_inner_texts()[0].startswith("Not quite. Only 35.8%")
    assert page.locator(".explorer:visible").count() == page.locator(".answer:visible").count() == 1
    marked = [text for text in page.locator("button").all_inner_texts() if re.search("[✓✗]", text)]
    assert marked == ["(b) About 70% ✗ your guess", "(c) About 35% ✓ right answer"]
    assert not re.search(
        "K_eff|ratio|orrelation|apps", page.locator(".explorer").first.inner_text()
    )


LINE_CROSSES_BARS = """drawing => [...drawing.querySelectorAll('.bar')].every(bar => {
    const box = bar.getBBox(), line = [...drawing.querySelector('polyline.perfect').points];
    const { y } = line.find(point => point.x >= box.x);
    return box.y <= y && y <= box.y + box.height;
})"""


def test_the_documented_class(page):
    """The steps of docs/teaching.md, in order, by keyboard where a step moves a slider."""
    first, second, third, fourth, fifth, sixth = (chapter(page, number) for number in range(1, 7))

    def answer(section):
        section.locator(".question button").first.click()

    def press(section, label, times):
        for _ in range(times):
            section.get_by_label(label, exact=True).press("ArrowRight")

    answer(first)
    first.get_by_role("button", name="Set the sliders").click()
    assert readouts(first) == ["95%", "35.8%"] and failures_by_task(first).count(0) == 36

    answer(second)
    assert "down to 0" in second.locator(".invitation").inner_text()
    move(second, correlation=0)
    seen = []
    for _ in range(11):
        seen.append(failures_by_task(second))
        press(second, "Correlation", 1)
    stars = [failures.count(0) for failures in seen]
    assert {sum(failures) for failures in seen} == {78}
    assert stars == sorted(set(stars)) and (stars[0], stars[-1]) == (43, 87)
    assert set(seen[-1]) == {0, 6}

    answer(third)
    assert f"{readouts(third)[1]} here, and not the 47.8%" in third.locator(".note").inner_text()
    press(third, "Correlation", 3)
    assert readouts(third) == ["87%", "63.3%", "3.28"]

    answer(fourth)
    assert readouts(fourth) == ["87% → 82%", "43.4% → 30.4%", "2.59"]
    assert "costs the perfect rate 2.2 points." in fourth.locator(".readouts").inner_text()
    press(fourth, "Stress for each app", 15)
    assert readouts(fourth)[2] == "1.72"
    assert "only 0.8 points: nearer its floor" in fourth.locator(".readouts").inner_text()
    press(fourth, "Correlation", 3)
    assert readouts(fourth)[1:] == ["63.3% → 28.5%", "1.74"]

    answer(fifth)
    crossings = []
    for _ in range(11):
        crossings.append(fifth.locator("figure > svg").evaluate(LINE_CROSSES_BARS))
        press(fifth, "Correlation", 1)
    assert sum(crossings) > 2 and not crossings[0]

    answer(sixth)
    press(sixth, "Correlation", 4)
    assert readouts(sixth) == ["42%", f"{beta_binomial(42, 4, 4):.1f}%", "3.1%"]


def test_the_stress_slider_opens_where_its_effect_shows_for_any_numbers(browser, tmp_path):
    page, path = browser.new_page(), tmp_path / "lesson.html"
    for pass_rate, rubrics, opens_at in (0.5, 1, "87%"), (0.995, 100, "87%"), (0.95, 12, "95%"):
        trajsim("teach", "--pass-rate", pass_rate, "--rubrics", rubrics, "--html", path)
        page.goto(path.as_uri())
        reveal(page)
        scores, _, ratio = readouts(chapter(page, 4))
        assert scores.startswith(opens_at) and float(ratio) > 1.5
        assert ("open at a pass rate" in chapter(page, 4).inner_text()) == (opens_at == "87%")
        assert ("open at a pass rate" in chapter(page, 2).inner_text()) == (rubrics == 1)
        assert ("the nearest numbers" in chapter(page, 1).inner_text()) == (rubrics == 100)
    page.close()


def test_back_returns_to_the_same_guesses_sliders_and_numbers(page):
    page.get_by_role("button", name="The clustered one").click()
    second = chapter(page, 2)
    move(second, pass_rate=60, rubrics=3, correlation=7)
    left = page.locator("main").inner_text()
    page.goto("about:blank")
    page.go_back()
    assert page.locator("main").inner_text() == left
    assert [slider.input_value() for slider in second.locator("input").all()] == ["60", "3", "7"]
    page.reload()
    assert page.locator(".answer:visible").count() == 0
    reveal(page)
    assert readouts(second)[0] == second.locator("input").first.input_value() + "%" == "87%"


def test_on_a_phone_setting_the_sliders_moves_nothing_out_of_sight(page):
    page.set_viewport_size(PHONE)
    reveal(page)
    for button in page.get_by_role("button", name="Set the sliders").all():
        button.evaluate("button => button.scrollIntoView()")
        before = page.evaluate("scrollY")
        button.click()
        result = button.locator("xpath=../..").locator(".readouts").bounding_box()
        assert page.evaluate("scrollY") == before
        assert 0 < result["y"] < PHONE["height"] - result["height"]


LABELS = ".explorer :is(p, button, label, span, b, figcaption, text, [data-readout])"
SMALLEST_TEXT = """elements => Math.min(...elements.map(element =>
    parseFloat(getComputedStyle(element).fontSize)
    * (element.tagName === 'text' ? element.getScreenCTM().a : 1)))"""


@pytest.mark.parametrize(
    ("size", "pixels"), [(PHONE, 12), (PROJECTOR, 17), ({"width": 1920, "height": 1080}, 24)]
)
def test_it_fits_and_can_be_read_at_every_end_of_the_sliders(page, size, pixels):
    page.set_viewport_size(size)
    reveal(page)
    for ends in "min max min max", "max min max min", "max max min max":
        page.locator(".sliders input").evaluate_all(
            """(sliders, ends) => sliders.forEach(slider => {
                slider.value = slider[ends[slider.name]];
                slider.dispatchEvent(new Event('input', {bubbles: true}));
            })""",
            dict(zip(("pass_rate", "rubrics", "correlation", "stress"), ends.split(), strict=True)),
        )
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        assert "NaN" not in page.locator("main").inner_html()
        assert page.locator(LABELS).evaluate_all(SMALLEST_TEXT) >= pixels
        if size is not PHONE:
            heights = [box.bounding_box()["height"] for box in page.locator(".explorer").all()]
            assert max(heights) <= size["height"]


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="reading a PDF needs pdftotext")
@pytest.mark.parametrize(("paper", "landscape"), [("A4", False), ("Letter", False), ("A4", True)])
def test_it_prints_whole_or_as_questions_alone(page, paper, landscape):
    def printed():
        pdf = page.pdf(format=paper, landscape=landscape)
        done = subprocess.run(["pdftotext", "-", "-"], input=pdf, capture_output=True, check=True)
        return " ".join(done.stdout.decode().split()), done.stdout.count(b"\f")

    choices = page.locator(".question button").all_inner_texts()
    whole, _ = printed()
    assert all(choice in whole for choice in choices) and whole.count("right answer") == 6
    assert "Failed rubric" in whole and "Only 35.8% are perfect" in whole

    page.get_by_role("button", name="About 70%").click()
    assert "Not quite" not in printed()[0]
    page.get_by_label("Print the questions alone").check()
    sheet, pages = printed()
    assert all(choice in sheet for choice in choices) and (landscape or pages == 2)
    assert not re.search("right answer|your guess|35.8|Failed rubric", sheet)
