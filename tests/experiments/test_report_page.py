"""The report's page in headless Chromium."""

import json
import shutil

import pytest
from report_support import AWKWARD, SCRIPT, Sweep, write_lines
from support import unavailable

from radi.cli.app import run
from radi.data.datasets import load_split

pytestmark = pytest.mark.slow

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
DEV = load_split("sample", "dev")
STEPS = ["_ _ _ _", "_ puppy _ _", "A puppy _ frisbee", "A puppy outruns frisbees."]


@pytest.fixture(scope="module")
def html(tmp_path_factory):
    sweep = Sweep(tmp_path_factory.mktemp("sweep"))
    sweep.add("no retrieval", 0.5, kind="none")
    sweep.add("BM25, k=3", 0.6)
    traced = sweep.add("BM25, k=5", 0.7, k=5)
    sweep.add(AWKWARD[1], 0.7, kind="dpr", filtered=False)
    sweep.add(AWKWARD[2], 0.7, limit=30)
    sweep.fail("broken", SCRIPT)
    rows = [json.loads(line) for line in (traced / "predictions.jsonl").read_text().splitlines()]
    rows[0]["passages"][4] = "A puppy outruns the wind."
    write_lines(traced / "predictions.jsonl", rows)
    traces = [{"index": 0, "steps": STEPS}, {"index": 1, "steps": ["_", SCRIPT]}]
    write_lines(traced / "trace.jsonl", traces)
    assert run(["report", str(sweep.folder)]) == 0
    return sweep.folder / "report/index.html"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        unavailable("needs chromium on the PATH")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        unavailable("needs playwright")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def page(browser, html):
    """Whatever a test does, there must be no error, no request and no script of the user's."""
    page, events = browser.new_page(viewport={"width": 1400, "height": 900}, offline=True), []
    page.on("console", lambda message: events.append(message.text))
    page.on("pageerror", events.append)
    page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: events.append(request.url))
    page.goto(html.as_uri())
    yield page
    assert page.evaluate("window.ran") is None
    page.close()
    assert [event for event in events if not str(event).startswith("data:")] == [html.as_uri()]


def numbers(page):
    return [int(text) for text in page.locator("#found .number").all_inner_texts()]


def test_search_and_paging(page):
    assert numbers(page) == list(range(1, 11))
    first = page.locator("article").first
    assert first.locator("dt").all_inner_texts()[1:] == ["BM25, k=3", "BM25, k=5", AWKWARD[1]]
    assert first.locator(".references li").all_inner_texts() == list(DEV[0].references)
    for _ in range(4):
        page.locator("#pager-top").get_by_text("Next").click()
    assert numbers(page) == list(range(41, 51))
    assert page.locator("#pager-top").get_by_text("Next").is_disabled()

    page.select_option("#scope", "references")
    page.fill("#search", "PARK the")
    texts = [" ".join(example.references).lower() for example in DEV]
    assert numbers(page) == [at + 1 for at, t in enumerate(texts) if "park" in t and "the" in t]
    assert {text.lower() for text in page.locator("mark").all_inner_texts()} == {"park", "the"}

    page.select_option("#scope", "passages")
    page.fill("#search", "outruns")
    assert numbers(page) == [1] and page.locator("#found .passages mark").is_visible()
    assert "BM25, k=3 (first 3)" in first.locator("summary").first.inner_text()
    page.click("#system-choice summary")
    page.get_by_role("checkbox", name="BM25, k=5").uncheck()
    assert numbers(page) == []
    page.fill("#search", "(.*[")
    assert page.get_by_role("status").last.inner_text() == "No example matches"


def test_a_system_with_other_examples_is_shown_apart(page):
    page.select_option("#set", "1")
    assert page.locator("article").first.locator("dt").all_inner_texts() == [AWKWARD[2]]
    assert page.locator("#pager-top .count").inner_text().endswith("of 30 examples")


def test_the_slider_shows_each_step_and_marks_words_from_passages(page):
    sentence = page.locator("#trace-sentence")
    assert sentence.inner_text() == STEPS[-1]
    assert sentence.locator(".sourced").all_inner_texts() == ["outruns"]
    assert page.locator("#trace-passages .sourced").all_inner_texts() == ["outruns"]
    for step in reversed(STEPS[:-1]):
        page.press("#trace-step", "ArrowLeft")
        assert sentence.inner_text() == step
    page.press("#trace-step", "ArrowRight")
    assert sentence.locator(".fresh").all_inner_texts() == ["puppy"]
    page.click("#trace-play")
    page.get_by_text("step 4 of 4").wait_for()
    assert (sentence.inner_text(), page.inner_text("#trace-play")) == (STEPS[-1], "Play")


def test_markup_in_passages_labels_and_traces_stays_text(page):
    assert {f"{AWKWARD[1]} (b)", f"{AWKWARD[2]} (c)"} <= set(
        page.locator("th span").all_inner_texts()
    )
    assert SCRIPT in " ".join(page.locator(".warning").all_inner_texts())
    page.select_option("#trace-example", "1")
    assert page.inner_text("#trace-sentence") == SCRIPT
    page.select_option("#scope", "passages")
    page.fill("#search", "<script>")
    assert page.locator("#found .passages li").first.inner_text() == SCRIPT


@pytest.mark.parametrize("width", [375, 1400])
def test_nothing_is_wider_than_the_window_and_figures_load(page, width):
    page.set_viewport_size({"width": width, "height": 800})
    page.click("details.card summary")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    page.wait_for_function("document.images[0].naturalWidth > 0")


def test_a_passage_is_stored_once(html):
    text = html.read_text("utf-8").split('type="application/json">')[1].split("</script>")[0]
    data, _ = json.loads(text)
    hits = [one for system in data["systems"] for one in system["hits"]]
    assert len(set(data["passages"])) == len(data["passages"]) < sum(map(len, hits))
