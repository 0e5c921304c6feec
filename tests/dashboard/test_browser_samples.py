"""Models, Samples and a crash's page in Chromium, on a server that has no text models."""

import os
from io import BytesIO
from pathlib import Path
from statistics import median

import pytest
from huggingface_hub import constants
from PIL import Image
from playwright.sync_api import expect

from evaluator.common.folders import cache_folder
from evaluator.results.cache import setup_summary
from evaluator.store.database import open_database
from evaluator.store.plan import mark_stale
from evaluator.store.sweeps import find_sweep, sweep_setups
from tests.support.browser import (
    MARKS,
    choose,
    dashboard,
    follow,
    new_context,
    query,
    settle,
    visit,
)
from tests.support.records import answer_rows, cart_sample, skeleton
from tests.support.story_sweeps import RIVALS, story_sweep
from tests.support.synthetic_sweeps import crash_ids, crashes, drifting_rows, import_sweep

pytestmark = MARKS

TWINS = [f"tests/integration/billing/{part}/test_invoice_totals.py::rounds" for part in "ab"]
SETUPS = [f"organisation/a-model-with-a-long-name-{size}" for size in ("8B", "70B", "405B")]


def summaries(path, sweep):
    with open_database(path) as opened:
        return [
            setup_summary(opened, one) for one in sweep_setups(opened, find_sweep(opened, sweep))
        ]


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("samples") / "samples.db"
    story_sweep(path, "stories")
    import_sweep(path, "wide", crashes(20), drifting_rows(crash_ids(20), SETUPS, repeats=3))
    replies = [skeleton(fault_hypothesis=f"Guess number {number}.") for number in range(30)]
    sizes = {"Überlauf": 30, TWINS[0]: 2, TWINS[1]: 2}
    rows = [row for name, size in sizes.items() for row in answer_rows(replies[:size], name)]
    import_sweep(path, "small", [cart_sample(name) for name in sizes], rows)
    return path


@pytest.fixture(scope="module")
def server(database):
    folder = database.parent
    environment = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
    environment |= {"HF_HUB_CACHE": str(folder / "hub"), "DRIFTGATE_CACHE": str(folder / "cache")}
    with dashboard("--db", database, cwd=folder, env=environment) as process:
        yield process


def heat_rows(page):
    return page.locator(".st-key-heat-map .dg-rows div")


def test_stories_and_patches_are_found_shown_and_kept(page, server, database):
    [before, _] = summaries(database, "stories")
    visit(page, server, "", sweep="stories")
    expect(page.locator(".dg-lead")).to_contain_text("No setup is steadiest on every measure")
    for title in ("Passing fixes", "Always fixed", "Ever fixed"):
        expect(page.get_by_role("heading", name=title)).to_be_visible()
    page.get_by_role("link", name="See the 1 cell with rival stories").click()
    expect(heat_rows(page)).to_have_text(["rivals"])
    expect(page.locator(".textpoint").first).to_contain_text("≠")

    visit(page, server, "samples", sweep="stories")
    choose(page, "Order", "“Agrees, and the fix fails” first")
    expect(heat_rows(page).first).to_have_text("unfixed")

    visit(page, server, "sample", sweep="stories", sample="rivals")
    heading = page.get_by_role("heading", name="3 rival stories in 3 answers")
    expect(heading).to_be_visible()
    patched = page.locator(".dg-answer", has_text="Patch: the tests pass with it")
    expect(patched.locator(".dg-diff .dg-right")).to_have_text("+  return entry?.price <b>")
    expect(page.get_by_text("Patch: the tests fail with it")).to_have_count(2)
    page.locator("[class*=st-key-verdict-story]").first.get_by_text("Refuted").click()
    expect(page.locator(".dg-story").first).to_contain_text("refuted")
    expect(heading).to_be_visible()
    page.get_by_role("link", name="Models", exact=True).click()
    expect(page.get_by_role("link", name="See the 1 cell with rival stories")).to_be_visible()
    [after, _] = summaries(database, "stories")
    assert after.metrics["cause_correct"].mean == 0
    assert after.metrics["story_agreement"] == before.metrics["story_agreement"]


def test_a_crashs_page_agrees_with_its_marks(page, server, database):
    visit(page, server, "samples", sweep="stories", pattern="rivals")
    across = page.locator(".js-plotly-plot").first.evaluate("chart => [...chart._fullData[0].x]")
    assert max(across) < 0.55, "rivals that share a category are not in the area of one cause"

    visit(page, server, "sample", sweep="stories", sample="unfixed", setup="other")
    expect(page.get_by_text("file this one story under 2 categories")).to_be_visible()

    causes = [
        f"It fails because the count is {sign} 0, so `totalFor` never calls `inventedHelper`."
        for sign in ("less than or equal to", "<=")
    ]
    rows = [{"sample_id": "cart", "model": "m", "hypothesis": cause} for cause in causes]
    import_sweep(database, "signs", [cart_sample()], rows, categoriser="embedding")
    visit(page, server, "sample", sweep="signs")
    expect(page.get_by_role("heading", name="1 story in 2 answers")).to_be_visible()
    answer = page.locator(".dg-prose").first
    expect(answer.locator(".dg-found")).to_contain_text(["totalFor"])
    expect(answer.locator(".dg-unchecked")).to_contain_text(["inventedHelper"])


def test_search_long_ids_and_many_answers(page, server):
    visit(page, server, "samples", sweep="small", order="name")
    assert len(set(heat_rows(page).all_inner_texts())) == 3
    page.get_by_label("Search", exact=True).fill("überlauf")
    page.keyboard.press("Enter")
    expect(heat_rows(page)).to_have_text(["Überlauf"])

    visit(page, server, "sample", sweep="small", sample="Überlauf", answers=3)
    expect(page.locator(".dg-story")).to_have_count(3)
    expect(page.get_by_text("Answer 30", exact=True)).to_be_visible()
    page.get_by_role("button", name="Skip").click()
    expect(page.locator("h1")).not_to_contain_text("Überlauf")
    settle(page)
    assert "answers" not in query(page)
    expect(page.get_by_text("page of answers")).to_have_count(0)


def swipe(page, x, y, right=0, down=0):
    """A finger's own events, which a page can swallow, unlike `scrollBy` or the wheel."""
    session = page.context.new_cdp_session(page)
    for step in range(7):
        point = {"x": x + right * step / 6, "y": y + down * step / 6}
        kind = "touchMove" if step else "touchStart"
        session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    page.wait_for_timeout(200)  # A finger that rests before it lifts does not fling the page.
    session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def assert_heat_map_scrolls(page, chart):
    name, cell = chart.locator(".dg-rows div").nth(8), chart.locator(".textpoint").nth(8)
    name.evaluate("row => row.scrollIntoView({block: 'center'})")
    name_at, cell_at = name.bounding_box(), cell.bounding_box()
    assert name_at["y"] < cell_at["y"] + cell_at["height"] / 2 < name_at["y"] + name_at["height"]
    swipe(page, 340, 400, right=-180)
    assert cell.bounding_box()["x"] < cell_at["x"] - 100
    assert name.bounding_box() == name_at
    swipe(page, 300, 300, down=200)
    assert name.bounding_box()["y"] > name_at["y"] + 100


def assert_plots_are_wide(page):
    widths = page.locator(".js-plotly-plot").evaluate_all(
        "charts => charts.map(chart => chart._fullLayout._size.w)"
    )
    assert min(widths) > 100


def shaded_edges(box):
    """Whether the left and the right edge are darker than the page, in most of their height."""
    picture = Image.open(BytesIO(box.screenshot())).convert("L")
    edges = (1, picture.width - 2)
    return [median(picture.getpixel((x, y)) for y in range(picture.height)) < 240 for x in edges]


def test_a_finger_scrolls_the_charts_and_taps_a_sample(
    browser, server, database, driftgate, tmp_path
):
    with new_context(browser, 390, 800, has_touch=True, is_mobile=True) as phone:
        page = phone.new_page()
        visit(page, server, "samples", sweep="wide", order="name")
        assert_heat_map_scrolls(page, page.locator(".st-key-heat-map"))
        last = page.locator(".textpoint").last
        last.scroll_into_view_if_needed()
        box = last.bounding_box()
        page.touchscreen.tap(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(page.locator("h1")).to_contain_text("crash-0019")
        settle(page)
        assert query(page)["setup"] == SETUPS[-1]
        assert_plots_are_wide(page)

        report = tmp_path / "report.html"
        driftgate("report", "wide", "--html", report, "--db", database)
        page.goto(report.as_uri())
        assert_heat_map_scrolls(page, page.locator(".dg-wide"))
        assert_plots_are_wide(page)
        table = page.locator(".dg-scroll:has(table)").first
        first = table.locator("td").first
        left = first.bounding_box()["x"]
        assert shaded_edges(table) == [False, True]
        assert table.evaluate("box => (box.scrollLeft = 150, box.scrollLeft)") > 100
        assert first.bounding_box()["x"] == left


def test_the_recording_needs_no_models_and_later_ones_need_no_restart(page, server, database):
    aside = database.rename(database.with_name("aside.db"))
    try:
        visit(page, server, "")
        expect(page.get_by_role("heading", name="rival stories in 5 answers")).to_be_in_viewport()
        expect(page.get_by_role("heading", name="Story agreement higher")).to_be_visible()
    finally:
        aside.rename(database)

    rows = answer_rows([skeleton(fault_hypothesis=cause) for cause in RIVALS])
    later = import_sweep(database, "later", [cart_sample()], rows, categoriser="embedding")
    with open_database(database) as opened:
        [stored] = sweep_setups(opened, later)
        # As if the import had had no models either.
        opened.execute("UPDATE cells SET text_reading = NULL WHERE setup_id = ?", (stored.id,))
        mark_stale(opened, stored)
    visit(page, server, "", sweep="later")
    expect(page.get_by_text("has not been downloaded")).to_be_visible()
    database.with_name("hub").symlink_to(Path(constants.HF_HUB_CACHE))
    (database.with_name("cache") / "entailment").symlink_to(cache_folder() / "entailment")
    page.reload()
    expect(page.get_by_role("link", name="See the 1 cell with rival stories")).to_be_visible()
    settle(page)
    expect(page.get_by_text("has not been downloaded")).to_have_count(0)
    follow(page, "Sample", "How does cart")
    expect(page.get_by_role("heading", name="3 rival stories")).to_be_visible()
