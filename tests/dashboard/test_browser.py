"""The real command in real Chromium. Every address in the hostile text is the test's own."""

import json
import os
import shlex
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.parse import parse_qsl, urlencode, urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from playwright.sync_api import expect

from evaluator.store.activity import record_event
from evaluator.store.database import open_database
from evaluator.store.labels import all_labels
from evaluator.store.sweeps import find_sweep, sweep_setups
from tests.support.browser import PATIENCE_MS, chromium, dashboard, find_chromium, settle
from tests.support.records import CART_SOURCE, CART_TRACE, answer_rows, cart_sample, skeleton
from tests.support.synthetic_sweeps import crash_ids, crashes, drifting_rows, import_sweep

pytestmark = [
    pytest.mark.browser,
    pytest.mark.timeout(900),
    pytest.mark.skipif(
        not find_chromium() and not os.environ.get("CI"), reason="chromium is not on PATH"
    ),
]

UNLABELLED = "crash-0007"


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
    samples = [one | {"truth": None} if one["id"] == UNLABELLED else one for one in crashes(40)]
    import_sweep(path, "main", samples, drifting_rows(crash_ids(40), ["alpha", "beta"], repeats=5))
    path.with_name("reply.json").write_text(json.dumps(reply))
    return path


@pytest.fixture(scope="module")
def server(database, trap):
    script = f"print(open({str(database.with_name('reply.json'))!r}).read())"
    model = f"cmd:{shlex.join([sys.executable, '-c', script])}"
    environment = {k: v for k, v in os.environ.items() if not k.startswith("HF_")}
    environment |= {"HF_ENDPOINT": trap.url, "HF_HOME": str(database.parent / "hub")}
    options = (
        "--db",
        database,
        "--model",
        model,
        "--categoriser",
        "none",
        "--allow-host",
        "dash.test",
    )
    # Started elsewhere, as an installed copy is, it cannot see the checkout's .streamlit/.
    with dashboard(*options, cwd=database.parent, env=environment) as process:
        yield process
    assert process.returncode == 0, "SIGTERM is a normal end"


@pytest.fixture(scope="module")
def context():
    expect.set_options(timeout=PATIENCE_MS)
    with chromium() as browser:
        # Without the content policy, so that the escaping is tested by itself.
        opened = browser.new_context(viewport={"width": 1280, "height": 900}, bypass_csp=True)
        opened.set_default_timeout(PATIENCE_MS)
        yield opened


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


def query(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def follow(page, link, heading):
    page.get_by_role("link", name=link, exact=True).click()
    expect(page.locator("h1")).to_contain_text(heading)
    settle(page)


def click_on(page, mark):
    """Plotly lays a sheet over its marks, and takes a click only where the mouse hovers."""
    mark.scroll_into_view_if_needed()
    box = mark.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    expect(page.locator(".hovertext")).to_be_visible()
    page.mouse.down()
    page.mouse.up()


def downloaded(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    return download.value.path().read_bytes()


def assert_inert(page, hostile):
    expect(page.get_by_text(hostile).first).to_be_visible()
    assert page.evaluate("window.ran") is None
    links = "svg a, a[href='/x'], a[href$='/link']"
    live = f"img, iframe, strong:text-is('b'), .katex, [onerror], {links}"
    assert page.locator(live).count() == 0
    assert page.get_by_test_id("stException").count() == 0


def test_from_the_overview_to_a_label_to_the_policy(page, server, database, driftgate, tmp_path):
    page.goto(server.url)
    expect(page.locator(".dg-lead")).to_contain_text("of 39 labelled")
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
    with open_database(database) as opened:
        assert [one.sample_id for one in all_labels(opened) if one.author == "tester"] == [
            UNLABELLED
        ]

    follow(page, "Threshold", "When should it say")
    expect(page.locator("[data-figure='Diagnoses shown']")).to_contain_text("of 40 labelled")
    page.get_by_role("slider", name="Target error").focus()
    for _ in range(4):
        page.keyboard.press("PageUp")
    expect(page.get_by_role("status").filter(has_text="Certified:")).to_contain_text("at most 30%")
    settle(page)
    out = tmp_path / "policy.json"
    driftgate(
        "calibrate", "main", "--setup", "beta", "--max-error", 0.3, "--out", out, "--db", database
    )
    assert downloaded(page, "Download the policy") == out.read_bytes()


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
