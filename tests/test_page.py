"""The HTML page, in headless Chromium."""

import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

import ctxsim
from ctxsim.analyze.results.common.coverage import cost_text
from ctxsim.simulate.totals import over_100k
from tests import transcripts
from tests.transcripts import prompt, response, usage

SCRIPT = "<script>alert(1)</script>"
_QUIET = (
    *("--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"),
    *("--disable-component-update", "--disable-sync"),
)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if not program:
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@pytest.fixture
def visit(browser, cli, tmp_path):
    """Opens the page of a command. Any error, dialog or request for more fails the test."""
    file, trouble, page = tmp_path / "page.html", [], browser.new_page()
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.url == file.as_uri() or trouble.append(request.url))

    def open_page(*arguments, code=0):
        finished = cli(*arguments, "--html", file)
        assert finished.code == code, finished.err
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert not trouble


def figures(result):
    totals = result.simulated
    counts = (totals["compactions"], totals["max_prompt"], over_100k(totals))
    return [cost_text(totals), *(f"{count:,}" for count in counts)]


def test_by_keyboard_the_slider_and_switch_give_what_replay_gives(visit):
    page, trace = visit("replay", "long-session", "--window", "170k"), ctxsim.load("long-session")
    assert page.inner_text("#window-name") == "170K"
    seen = set()
    for ttl in (None, "5m", "1h"):
        page.press("#window", "Home")
        for _ in range(int(page.get_attribute("#window", "max")) + 1):
            shown = page.locator(".figure").all_inner_texts()
            window = page.inner_text("#window-name")
            assert shown == figures(ctxsim.replay(trace, window=window, ttl=ttl))
            seen.add((window, *shown))
            page.keyboard.press("ArrowRight")
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowRight")
    assert len({each[0] for each in seen}) == 11
    assert len({each[1] for each in seen}) > 11


def test_the_slider_moves_an_agents_own_window(visit):
    page, trace = visit("demo"), ctxsim.demo_trace().filter(subagents=True)
    page.press("#window", "ArrowRight")
    page.check("[name=ttl][value='2']")
    assert page.inner_text("#flags") == "--agent-window doc-reader=133k --subagent-ttl 1h"
    expected = ctxsim.replay(trace, agent_window="doc-reader=133k", subagent_ttl="1h")
    assert page.locator(".figure").all_inner_texts() == figures(expected)


@pytest.fixture
def agents(tmp_path):
    """Their costs sort one way as numbers, and another as text."""
    folder = tmp_path / "project"
    for n, (name, tokens) in enumerate(((SCRIPT, 3_000_000), ("b", 40_000_000), ("c", 9_000))):
        counts = usage(uncached=100, output=tokens)
        records = [prompt(n), response(n + 1, f"r{n}", counts, attributionAgent=name)]
        transcripts.write(folder, records, agent=f"a{n}")
    return folder


def test_an_agent_named_like_a_script_shows_as_text(visit, agents):
    page = visit("replay", agents, "--agent-type", SCRIPT, "--agent-window", f"{SCRIPT}=100k")
    assert SCRIPT in page.inner_text("label[for=window]")
    assert SCRIPT in page.inner_text("#flags")
    assert SCRIPT in page.locator("figure .wide").first.text_content()
    assert page.get_by_role("cell", name=SCRIPT).count() == 1
    assert page.locator("script").count() == 2


def test_tables_sort_by_number_and_by_name(visit, agents):
    page = visit("report", agents, "--by", "agent-type")

    def after_pressing(heading):
        page.get_by_role("button", name=heading).press("Enter")
        return page.locator(".sortable td:first-child").all_inner_texts()

    assert after_pressing("Agent type") == [SCRIPT, "b", "c"]
    assert after_pressing("Cost") == ["b", SCRIPT, "c"]
    assert after_pressing("Cost") == ["c", SCRIPT, "b"]


def test_it_follows_the_theme_and_fits_a_phone(visit):
    page = visit("optimize", "ci-review")
    page.set_viewport_size({"width": 360, "height": 740})
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator(".narrow svg").first.is_visible()
    for scheme, is_light in (("light", True), ("dark", False)):
        page.emulate_media(color_scheme=scheme)
        ground, ink = (
            page.evaluate(f"+getComputedStyle(document.querySelector{what}.match(/\\d+/)[0]")
            for what in ("('body')).backgroundColor", "('.narrow text')).fill")
        )
        assert "#000000" not in page.inner_html("main")  # black would be lost on a dark ground
        assert (ground > 200, ink < 60) == (is_light, is_light)


def test_the_text_to_paste_does_what_the_slider_shows(visit):
    page = visit("report", "coffee-breaks")
    page.press("#window", "Home")
    page.check("[name=ttl][value='2']")
    pasted = page.inner_text("#paste pre")
    assert json.loads(pasted) == {"autoCompactWindow": 100_000, "promptCacheTtl": "1h"}
    expected = ctxsim.replay("coffee-breaks", settings=pasted)
    assert page.locator(".figure").all_inner_texts() == figures(expected)


def test_the_page_of_optimize_opens_at_its_advice(visit):
    page, advice = visit("optimize", "ci-review"), ctxsim.optimize("ci-review")
    assert page.locator(".figure").all_inner_texts() == figures(advice)
    window = advice.agents["explorer"]["autoCompactWindow"]
    assert page.inner_text("pre >> nth=0") == f"autoCompactWindow: {window}"


def test_the_page_of_a_failed_check(visit):
    page = visit("check", "doc-reader", "--max-prompt", "100k", code=1)
    assert page.inner_text("h1").startswith("Over budget")
    assert "OVER" in page.locator("figure .wide").first.text_content()
