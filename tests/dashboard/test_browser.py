"""The real command in real Chromium. Every address in the hostile text is the test's own."""

import json
import os
import shlex
import shutil
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.parse import urlencode
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect

from evaluator.crashes.sample import Sample
from evaluator.setups.setup import Setup
from evaluator.store.activity import record_event
from evaluator.store.database import open_database
from evaluator.store.labels import all_labels
from evaluator.store.plan import plan_sweep
from evaluator.store.sweeps import find_sweep, sweep_setups
from tests.support.browser import (
    MARKS,
    choose,
    click_on,
    dashboard,
    downloaded,
    follow,
    new_context,
    overprinted,
    query,
    settle,
    visit,
)
from tests.support.records import CART_SOURCE, CART_TRACE, PRICE, answer_rows, cart_sample, skeleton
from tests.support.synthetic_sweeps import crash_ids, crashes, drifting_rows, import_sweep

pytestmark = MARKS

UNLABELLED = "crash-0007"
TO_LABEL = [f"todo-{number}" for number in range(6)]
LONG_NAMES = [f"organisation/a-model-with-a-long-name-{size}" for size in ("8B", "70B", "405B")]
ASSISTANT = """
import json, sys, time
crash = sys.stdin.read()
time.sleep(100 * ("slow" in crash))
reply = json.load(open(sys.argv[1]))
print(json.dumps(reply | {"fault_hypothesis": f"{sys.argv[2]} says {reply['fault_hypothesis']}"}))
"""


class _Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.paths.append(self.path)
        self.send_error(404)

    do_HEAD = do_POST = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def trap():
    """Stands for every other site, Hugging Face among them. Nothing may ask it for anything."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Recorder) as server:
        server.paths, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def hostile(trap):
    """The link comes first and is short, to survive in a chart's shortened labels."""
    return (
        f'<a href="/x">x</a> <img src={trap.url}/img onerror="window.ran=1"> ![i]({trap.url}/md) '
        f"[l]({trap.url}/link) **b** :red[c] $x$ %{{y}} </script><script>window.ran=1</script>"
    )


def _fixed_crash(hostile):
    fix = {"fix_commit": "f" * 40, "fix_diff": f"@@ -2 +2 @@\n-gone\n+{hostile}"}
    return cart_sample("fixed", truth={"locations": ["cart.js:2"], **fix})


def _prose_rows(hostile):
    long = (
        f"## Analysis\n\n1. The test orders coffee.\n2. It prints {hostile.replace('**', '')}\n\n"
        f"```js\n{PRICE}\n```\n\n## Root cause\n\nThe **sku** is never checked."
    )
    texts = (long, "It fails because the catalogue is stale.", long)
    return [{"sample_id": "fixed", "model": "m", "hypothesis": text} for text in texts]


@pytest.fixture(scope="module")
def database(tmp_path_factory, hostile):
    path = tmp_path_factory.mktemp("browser") / "browser.db"
    said = dict.fromkeys(("fault_hypothesis", "fault_location", "verification_code"), hostile)
    reply = skeleton(
        **said, evidence_from_stack=[hostile, f"not {hostile}"], counter_evidence=[hostile]
    )
    sample = cart_sample(
        hostile,
        trace=f"{hostile}\n{CART_TRACE}",
        sources={f"{hostile}.js": CART_SOURCE},
        question=hostile,
        truth={"category": "input_validation", "locations": [hostile]},
    )
    replies = [reply, reply, f"{hostile} \ud83d", {**reply, "category": hostile}]
    rows = [row for model in (hostile, "plain") for row in answer_rows(replies, hostile, model)]
    sweep = import_sweep(path, hostile, [sample], rows)
    with open_database(path) as opened:
        record_event(opened, sweep_setups(opened, sweep)[0], "transient", hostile)
        # Reading these answers again now wants the embedding model, which the server lacks.
        opened.execute("UPDATE setups SET spec = json_set(spec, '$.categoriser', 'embedding')")
    import_sweep(path, "prose", [_fixed_crash(hostile)], _prose_rows(hostile))
    java = "java.lang.NumberFormatException\n\tat org.lang.NumberUtils.create(NumberUtils.java:4)"
    samples = [
        {"id": name, "trace": java.replace("Number", kind, 1)}
        for name, kind in zip(TO_LABEL, "ABCDEF", strict=True)
    ]
    rows = [*drifting_rows(TO_LABEL, LONG_NAMES, repeats=3)]
    import_sweep(path, "todo", samples, rows[:-3])
    samples = [one | {"truth": None} if one["id"] == UNLABELLED else one for one in crashes(40)]
    import_sweep(path, "main", samples, drifting_rows(crash_ids(40), ["alpha", "beta"], repeats=5))
    path.with_name("reply.json").write_text(json.dumps(reply))
    return path


@pytest.fixture(scope="module")
def server(database, trap):
    command = [sys.executable, "-c", ASSISTANT, str(database.with_name("reply.json"))]
    config = database.with_name("setups.toml")
    config.write_text(
        "".join(
            f'[[setup]]\nname = "{name}"\ncategoriser = "none"\n'
            f"model = {json.dumps('cmd:' + shlex.join([*command, name]))}\n"
            for name in ("outside", "in-house")
        )
    )
    environment = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
    environment |= {"HF_ENDPOINT": trap.url, "HF_HOME": str(database.parent / "hub")}
    options = ("--db", database, "--config", config, "--allow-host", "dash.test")
    # Started elsewhere, as an installed copy is, it cannot see the checkout's .streamlit/.
    with dashboard(*options, cwd=database.parent, env=environment) as process:
        yield process
    assert process.returncode == 0, "SIGTERM is a normal end"


@pytest.fixture(scope="module")
def context(browser):
    # Without the content policy, so that the escaping is tested by itself.
    return new_context(browser, bypass_csp=True)


@pytest.fixture
def page(context, server, trap):
    opened, urls = context.new_page(), []
    opened.on("request", lambda request: urls.append(request.url))
    opened.on("websocket", lambda socket: urls.append(socket.url.replace("ws", "http", 1)))
    yield opened
    opened.close()
    assert urls
    assert [
        url for url in urls if not url.startswith((f"{server.url}/", "file:", "blob:", "data:"))
    ] == []
    assert trap.paths == []


def labels_by(database, author):
    with open_database(database) as opened:
        return [one for one in all_labels(opened) if one.author == author]


def assert_inert(page, hostile):
    expect(page.get_by_text(hostile).first).to_be_visible()
    assert page.evaluate("window.ran") is None
    links = "svg a, a[href='/x'], a[href$='/link']"
    live = f"img, iframe, strong:text-is('b'), .katex, [onerror], {links}"
    assert page.locator(live).count() == 0
    assert page.get_by_test_id("stException").count() == 0


def test_from_the_overview_to_a_label_to_the_policy(page, server, database, driftgate, tmp_path):
    page.goto(f"{server.url}/?sweep=main")
    expect(page.locator(".dg-title .dg-lead")).to_contain_text("of 39 labelled")
    follow(page, "Samples", "Where does it drift?")
    page.get_by_label("Search", exact=True).fill("0007")
    page.keyboard.press("Enter")
    expect(page.get_by_text("1 sample, by setup")).to_be_visible()
    settle(page)
    click_on(page, page.get_by_test_id("stPlotlyChart").last.locator(".textpoint").last)
    expect(page.locator("h1")).to_have_text(f"How does {UNLABELLED} drift?")
    settle(page)
    assert query(page) == {"sweep": "main", "search": "0007", "setup": "beta", "sample": UNLABELLED}

    page.get_by_label("Author", exact=True).fill("tester")
    page.get_by_text("input validation", exact=True).click()
    page.get_by_label("True location").fill("cart.js:totalFor")
    page.get_by_role("button", name="Save", exact=True).click()
    expect(page.locator(".dg-label")).to_contain_text("input_validation in cart.js:totalFor")
    assert [one.sample_id for one in labels_by(database, "tester")] == [UNLABELLED]

    follow(page, "Threshold", "When should it say")
    expect(page.locator("[data-figure='Shown']").first).to_contain_text("of 40 labelled")
    page.get_by_role("slider", name="Target error").focus()
    for _ in range(4):
        page.keyboard.press("PageUp")
    expect(page.get_by_role("status").filter(has_text="Certified (")).to_contain_text("at most 30%")
    settle(page)
    page.reload()
    settle(page)
    out = tmp_path / "policy.json"
    driftgate(
        "calibrate", "main", "--setup", "beta", "--max-error", 0.3, "--out", out, "--db", database
    )
    assert downloaded(page, "Download the policy") == out.read_bytes()


def test_labelling_neither_loses_nor_invents_a_label(page, server, database):
    def label_with(act):
        name = query(page)["sample"]
        act()
        expect(page.locator("h1")).not_to_contain_text(name)
        settle(page)
        [label] = [one for one in labels_by(database, "Zoë K") if one.sample_id == name]
        return label

    def by_keyboard():
        page.keyboard.type("1lNumberUtils.java\n")

    def ahead_of_the_page():
        page.evaluate(
            """async () => {
                for (const key of ["2", "Enter", "3", "Enter", "?"]) {
                    document.body.dispatchEvent(new KeyboardEvent("keydown", {key, bubbles: true}));
                    await new Promise(done => setTimeout(done));
                }
            }"""
        )

    def without_enter():
        box = page.get_by_role("button", name="Save and next").bounding_box()
        page.get_by_label("True location").fill(long_place)
        page.mouse.click(box["x"] + 20, box["y"] + box["height"] / 2)

    def slow_double_click():
        name, unsure = query(page)["sample"], page.get_by_role("button", name="Cannot tell")
        unsure.dblclick()
        expect(page.locator("h1")).not_to_contain_text(name)
        settle(page)
        unsure.dispatch_event("click", {"detail": 2})

    long_place = f"org/{'package/' * 20}NumberUtils.java:create(String, int)"
    visit(page, server, "sample", sweep="todo", blind="1")
    page.get_by_label("Author", exact=True).fill("Zoë K")
    page.reload()
    settle(page)
    expect(page.get_by_label("Author", exact=True)).to_have_value("Zoë K")
    expect(page.locator(".dg-wanted")).to_contain_text("Left to label: 6 of 6 bugs")

    first = label_with(by_keyboard)
    assert (first.category, first.locations) == ("input_validation", ("NumberUtils.java",))
    assert label_with(ahead_of_the_page).category == "async_handling"
    assert label_with(without_enter).locations == (long_place,)
    assert label_with(slow_double_click).cannot_tell
    page.keyboard.press("n")
    page.get_by_role("button", name="Save", exact=True).click()
    assert len(labels_by(database, "Zoë K")) == 4
    expect(page.locator("h1")).to_contain_text("What caused")


def test_stories_lead_to_marked_inert_answers_and_take_one_verdict(page, server, database, hostile):
    def verdicts():
        return [one.confirmed for one in labels_by(database, "judge") if one.hypothesis]

    visit(page, server, "sample", sweep="prose")
    page.get_by_label("Author", exact=True).fill("judge")
    story, prose = page.locator(".dg-story").first, page.locator(".dg-prose").first
    for words in ("2 of 3", "The sku is never checked.", "answers 1, 3", PRICE):
        expect(story).to_contain_text(words)
    assert story.bounding_box()["y"] < 400
    expect(prose.locator("h6")).to_have_text(["Analysis", "Root cause"])
    assert "".join(prose.locator("mark.dg-cause").all_inner_texts()) == "The sku is never checked."
    expect(prose.locator("pre mark.dg-found")).to_have_text(PRICE)
    expect(prose).to_contain_text(hostile.replace("**", ""))
    expect(page.locator(".dg-diff .dg-right")).to_have_text(f"+{hostile}")
    assert_inert(page, hostile)

    page.locator("[class*=st-key-verdict-story]").first.get_by_text("Refuted").dblclick()
    expect(story).to_contain_text("refuted")
    expect(page.locator(".dg-strip")).to_contain_text("✗ wrong")
    assert verdicts() == [False]
    settle(page)
    page.get_by_role("button", name="Cannot tell").click()
    expect(page.locator(".dg-strip")).not_to_contain_text("✗ wrong")
    assert verdicts() == []


def test_back_and_reload_return_to_the_same_view(page, server):
    rows = page.locator(".st-key-heat-map .dg-rows div")
    visit(page, server, "samples", sweep="main")
    choose(page, "Order", "By name")
    expect(rows.first).to_have_text("crash-0000")
    settle(page)
    page.locator(".st-key-pick-page").get_by_text("2", exact=True).click()
    expect(rows.first).to_have_text("crash-0025")
    settle(page)
    click_on(page, page.locator(".st-key-heat-map .textpoint").last)
    expect(page.locator("h1")).to_contain_text("crash-0039")
    settle(page)
    page.go_back()
    expect(rows.first).to_have_text("crash-0025")
    assert query(page) == {"sweep": "main", "order": "name", "page": "2"}

    follow(page, "Models", "Which setup")
    page.get_by_role("tab", name="Compare two").click()
    choose(page, "A, the baseline", "prose: m")
    page.wait_for_url("**a=prose*")
    page.reload()
    expect(page.get_by_role("combobox", name="A, the baseline")).to_have_value("prose: m")


def test_diagnose_asks_whom_it_shows(page, server, database):
    crash, verdict = page.get_by_label("Crash", exact=True), page.locator(".dg-decision")
    diagnose = page.get_by_role("button", name="Diagnose")
    visit(page, server, "diagnose", sweep="main")
    choose(page, "Setup to ask", "in-house")
    page.wait_for_url("**ask=in-house*")
    with open_database(database) as opened:
        added, samples = [Setup(name="added", model="openai/added")], [Sample(**cart_sample())]
        plan_sweep(opened, "later", samples, added, 2, instructions={"added": ""})
    crash.fill(CART_TRACE)
    diagnose.click()
    expect(verdict).to_contain_text("in-house says")

    settle(page)
    crash.fill(CART_TRACE.replace("price", "slow"))
    expect(verdict).to_be_hidden()
    diagnose.click()
    expect(page.get_by_text("Asking in-house:")).to_be_visible()
    choose(page, "Setup to ask", "outside")
    expect(page.get_by_text("Asking in-house was cancelled")).to_be_visible()
    expect(verdict).to_have_count(0)
    choose(page, "Setup to ask", "in-house")
    page.wait_for_url("**ask=in-house*")
    settle(page)
    expect(page.get_by_text("Asking in-house was cancelled")).to_be_visible()
    crash.fill(CART_TRACE)
    diagnose.dblclick()
    expect(verdict).to_contain_text("in-house says")
    expect(page.get_by_text("was cancelled")).to_have_count(0)


def test_nothing_overprints_on_a_phone(page, server, database, driftgate, tmp_path):
    words = ":is(.textpoint, .xtick, .ytick) text"
    page.set_viewport_size({"width": 390, "height": 800})
    visit(page, server, "samples", sweep="todo")
    assert overprinted(page, f".st-key-heat-map {words}") == []
    click_on(page, page.locator(".textpoint", has_text="not asked"))
    expect(page.get_by_text(f"{LONG_NAMES[-1]} was not asked about {TO_LABEL[-1]}")).to_be_visible()

    report = tmp_path / "report.html"
    driftgate("report", "todo", "--html", report, "--db", database)
    page.goto(report.as_uri())
    assert overprinted(page, f".chart:has(.heatmaplayer) {words}") == []
    assert page.get_by_role("columnheader", name="How it drifts").bounding_box()["width"] > 150
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_a_fresh_server_shows_its_first_sweep_and_takes_quick_keys(context, labelled, tmp_path):
    path = tmp_path / "first.db"
    unrecorded = "import dashboard.app; dashboard.app.recorded_database = lambda: None"
    with dashboard("--db", path, prelude=unrecorded) as fresh, context.new_page() as page:
        visit(page, fresh, "sweeps")
        expect(page.locator("h1")).to_have_text("There is no sweep yet")
        shutil.move(labelled.database, path)
        expect(page.get_by_text("The sweep main is complete")).to_be_visible()
        settle(page)
        page.get_by_role("link", name="Threshold", exact=True).click()
        page.get_by_role("slider", name="Target error").focus()
        for _ in range(5):
            page.keyboard.press("ArrowRight", delay=120)
        expect(page.get_by_role("status").filter(has_text="15%").first).to_be_visible()
        settle(page)
        assert page.get_by_test_id("stException").count() == 0


def test_a_mark_on_the_map_leads_to_its_samples(page, server):
    page.goto(f"{server.url}/samples?sweep=main")
    settle(page)
    click_on(page, page.get_by_test_id("stPlotlyChart").first.locator(".point").first)
    name = page.locator(".dg-cell-name b").first.inner_text()
    page.get_by_role("dialog").get_by_role("button", name="Open").first.click()
    expect(page.locator("h1")).to_have_text(f"How does {name} drift?")


def test_hostile_text_is_inert_on_every_page(page, server, hostile):
    page.goto(f"{server.url}/?{urlencode({'sweep': hostile})}")
    settle(page)
    expect(page.locator(".ytick").first).to_contain_text('<a href="/x">x</a>')
    assert_inert(page, hostile)
    follow(page, "Sample", "How does")
    assert_inert(page, hostile)
    follow(page, "Sweeps", "How far")
    assert_inert(page, hostile)

    follow(page, "Diagnose", "end user")
    page.locator("input[type=file]").set_input_files(
        {
            "name": "crash.txt",
            "mimeType": "text/plain",
            "buffer": f"{hostile}\n{CART_TRACE}".encode(),
        }
    )
    expect(page.get_by_text("crash.txt")).to_be_visible()
    page.wait_for_load_state("networkidle")
    settle(page)
    page.get_by_role("button", name="Diagnose").click()
    expect(page.locator(".dg-decision")).to_contain_text(hostile)
    assert_inert(page, hostile)

    follow(page, "Samples", "Where does")
    click_on(page, page.get_by_test_id("stPlotlyChart").first.locator(".point").first)
    expect(page.get_by_role("dialog")).to_contain_text(hostile)
    assert_inert(page, hostile)
    page.get_by_role("dialog").get_by_role("button", name="Open").first.click()
    expect(page.locator("h1")).to_contain_text(hostile)
    assert_inert(page, hostile)


def test_the_html_report_draws_by_itself_and_is_inert(page, database, driftgate, hostile, tmp_path):
    report = tmp_path / "report.html"
    assert driftgate("report", hostile, "--html", report, "--db", database).status == 0
    page.goto(report.as_uri())
    assert page.locator(".chart .cartesianlayer").count() == page.locator(".chart").count() > 8
    expect(page.locator(".ytick").first).to_contain_text('<a href="/x">x</a>')
    assert_inert(page, hostile)


def test_the_sweeps_page_follows_the_database_and_downloads_the_export(
    page, server, database, driftgate, tmp_path
):
    page.goto(f"{server.url}/sweeps?sweep=main")
    settle(page)
    driftgate("export", "main", "--out", tmp_path / "answers.jsonl", "--db", database)
    assert downloaded(page, "Answers, JSON Lines") == (tmp_path / "answers.jsonl").read_bytes()
    with open_database(database) as opened:
        stored = sweep_setups(opened, find_sweep(opened, "main"))[0]
        record_event(opened, stored, "rate_limited", "Slow down.")
    expect(page.get_by_text("Slow down.")).to_be_visible()


def test_the_server_answers_only_to_its_own_names(server):
    def fetch(host):
        return build_opener(ProxyHandler({})).open(Request(server.url, headers={"Host": host}))

    assert server.url.startswith("http://127.0.0.1:")
    assert fetch("dash.test").status == 200
    with pytest.raises(HTTPError, match="403"):
        fetch("rebound.test")
