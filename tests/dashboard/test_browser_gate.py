"""Threshold, Diagnose and Sweeps in Chromium."""

import json
import shlex
import sys
import zipfile
from io import BytesIO

import pytest
from playwright.sync_api import expect

from evaluator.crashes.sample import Sample
from evaluator.gate.policy import Certificate
from evaluator.setups.setup import Setup
from evaluator.store.database import open_database
from evaluator.store.plan import plan_sweep
from tests.support.browser import MARKS, dashboard, downloaded, query, settle, visit
from tests.support.gate import TRACE, policy_for, reply, rival, rung_for
from tests.support.records import CART_TRACE, answer_rows, cart_sample, skeleton
from tests.support.synthetic_sweeps import crash_ids, crashes, drifting_sweep, import_sweep

pytestmark = MARKS

LONG_NAME = "organisation/a-model-with-a-very-long-name-405B-instruct"
HOLD_UPLOADS = """() => {
    const { send } = XMLHttpRequest.prototype;
    XMLHttpRequest.prototype.send = function (body) {
        if (body) window.release = () => send.call(this, body);
        else send.call(this);
    };
}"""
ASSISTANT = """
import json, sys
print(json.dumps(sys.stdin.read()), file=open(sys.argv[1], "a"))
print(sys.argv[2])
"""
# Each run takes the next reply of the folder. Only one run can rename a file.
IN_TURN = """
import pathlib, sys
for path in sorted(pathlib.Path(sys.argv[1]).glob("*.json")):
    try:
        sys.exit(print(path.rename(path.with_suffix(".taken")).read_text()))
    except FileNotFoundError:
        pass
"""


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("gate") / "gate.db"
    drifting_sweep(path, "unlabelled", 8, [LONG_NAME], labelled=False, repeats=3)
    with open_database(path) as opened:
        setups, samples = [Setup(name="m", model="m")], [Sample(**cart_sample())]
        plan_sweep(opened, "not done", samples, setups, 2, instructions={"m": ""})
    return path


@pytest.fixture(scope="module")
def server(database):
    asked, config, policy = map(database.with_name, ("asked.txt", "setups.toml", "policy.json"))
    command = shlex.join([sys.executable, "-c", ASSISTANT, str(asked), json.dumps(skeleton())])
    setup = Setup(name="ours", model=f"cmd:{command}", categoriser="none")
    config.write_text(
        f'[[setup]]\nname = "ours"\ncategoriser = "none"\nmodel = {json.dumps(setup.model)}\n'
    )
    policy.write_text(policy_for(setup, repeats=2, max_error=0.2).to_json())
    with dashboard("--db", database, "--config", config, "--policy", policy) as process:
        yield process


def _open_link(page, name):
    """It may move while the page is drawn."""
    link = page.get_by_role("link", name=name)
    expect(link).to_be_visible()
    settle(page)
    link.click()


def test_draw_label_and_certify(page, server, database, driftgate, tmp_path):
    visit(page, server, "threshold", sweep="unlabelled")
    name = page.get_by_role("combobox", name="Setup")
    expect(name).to_have_value(LONG_NAME)
    assert name.evaluate("box => box.scrollWidth <= box.clientWidth")
    page.get_by_label("Bugs to label").fill("3")
    page.get_by_role("button", name="Draw", exact=True).click()
    _open_link(page, "Label the 3 drawn bugs, blind")
    for left in (3, 2, 1):
        expect(page.locator(".dg-wanted")).to_have_text(f"Left to label: {left} of 3 drawn bugs.")
        expect(page.locator("h1")).to_contain_text("What caused")
        settle(page)
        page.get_by_label("True location").fill("cart.js:totalFor")
        page.get_by_role("button", name="Save and next").click()
    _open_link(page, "see its certificate")
    # None wrong of 3 gives 1 - 0.1 ** (1 / 3).
    expect(page.locator("[data-verdict=locate]")).to_contain_text("At most 53.6% wrong")
    expect(page.locator("[data-verdict=show]")).to_contain_text("0 of 8 bugs")
    settle(page)
    out = tmp_path / "policy.json"
    driftgate("calibrate", "unlabelled", "--out", out, "--db", database)
    assert downloaded(page, "Download the policy") == out.read_bytes()

    page.get_by_text("Use all the labels").click()
    expect(page.locator("[data-verdict=uncertain]", has_text="8 of 8 bugs")).to_be_visible()
    assert "no_draw" in query(page)


def test_diagnose_sends_nothing_beside_a_pending_upload(page, server, database, tmp_path):
    def upload(content):
        file = tmp_path / f"crash-{len(content)}.txt"
        file.write_bytes(content)
        page.locator("input[type=file]").set_input_files(file)

    def refuses():
        expect(notice).to_be_visible()
        settle(page)
        diagnose.click()

    diagnose = page.get_by_role("button", name="Diagnose")
    notice = page.get_by_text("Nothing is sent while the upload")
    visit(page, server, "diagnose")
    expect(notice).to_be_hidden()
    page.get_by_label("Crash", exact=True).fill(CART_TRACE.replace("price", "pasted"))
    page.get_by_label("Crash", exact=True).blur()
    upload(b"x" * 21 * 2**20)
    refuses()
    page.get_by_test_id("stFileChipDeleteBtn").click()
    expect(notice).to_be_hidden()
    page.evaluate(HOLD_UPLOADS)
    upload(f"Fehler: Größe überschritten, schön wäre es\n{CART_TRACE}".encode("latin-1"))
    page.wait_for_function("() => Boolean(window.release)")
    refuses()
    page.wait_for_timeout(1000)
    assert page.get_by_text("Asking ours").count() == 0
    assert not database.with_name("asked.txt").exists()

    page.evaluate("() => window.release()")
    expect(notice).to_be_hidden()
    settle(page)
    diagnose.dblclick()
    verdict = page.locator(".dg-decision")
    for words in ("is not UTF-8", "against a threshold of 0.6", "at most 20% of the diagnoses"):
        expect(verdict).to_contain_text(words)
    expect(page.get_by_text("was cancelled")).to_have_count(0)
    requests = database.with_name("asked.txt").read_text().splitlines()
    assert ["pasted" in request for request in requests] == [False, False]


def test_an_unfinished_sweep_offers_its_bundle(page, server):
    visit(page, server, "sweeps", sweep="not done")
    expect(page.locator(".dg-title")).to_contain_text("--name 'not done'")
    expect(page.get_by_text("This sweep is unfinished, so take the bundle")).to_be_visible()
    assert zipfile.is_zipfile(BytesIO(downloaded(page, "Bundle, ZIP")))
    downloaded(page, "Answers, CSV")
    expect(page.get_by_text("Rows cannot show the cells that have no answer")).to_be_visible()


def test_a_flipped_samples_score_agrees_with_its_verdict(page, labelled):
    with dashboard("--db", labelled.database) as server:
        visit(page, server, "threshold", error=25)
        # The table is a canvas. This is the copy that it keeps for screen readers.
        rows = page.get_by_test_id("stDataFrame").locator("tbody tr")
        page.get_by_test_id("stDataFrame").scroll_into_view_if_needed()
        expect(rows.nth(2)).to_be_attached()
        for row in rows.all():
            _, before, now, _, score, threshold, _ = row.locator("td").all_text_contents()
            assert before != now
            assert (float(score) >= float(threshold)) is (now != "uncertain")


def test_with_every_bug_labelled_it_offers_the_lowest_error(page, db_path):
    rows = [row for name in crash_ids(8) for row in answer_rows([skeleton()] * 2, name)]
    import_sweep(db_path, "s", crashes(8), rows)
    with dashboard("--db", db_path) as server:
        visit(page, server, "threshold")
        body = page.locator("body")
        expect(body).to_contain_text("they are too few for 10%: harvest more.")
        expect(body).not_to_contain_text("more labels")
        page.get_by_role("button", name="Aim for 26%").click()
        expect(page.locator("[data-verdict=show]")).to_contain_text("At most 26% wrong")


def test_diagnose_shows_a_cause_then_places_then_neither(page, db_path, tmp_path):
    command = shlex.join([sys.executable, "-c", IN_TURN, str(tmp_path)])
    setup = Setup(name="ours", model=f"cmd:{command}", categoriser="none")
    config, policy = tmp_path / "setups.toml", tmp_path / "policy.txt"
    config.write_text(
        f'[[setup]]\nname = "ours"\ncategoriser = "none"\nmodel = {json.dumps(setup.model)}\n'
    )
    certified = {"certificate": Certificate(max_error=0.2, confidence=0.9)}
    places = {"claim": "region", "weights": {"place_votes": 1}, "places": 1}
    rungs = (rung_for(2, **certified), rung_for(2, **certified, **places))
    policy.write_text(policy_for(setup, repeats=2, rungs=rungs).to_json())
    patch = "```diff\n--- a/cart.js\n+++ b/cart.js\n@@ -14 +14 @@\n-item.price\n+item?.price\n```"
    cases = {
        "show": ([reply(), reply()], ["The item has no sku.", "+item?.price"]),
        "locate": ([reply(), rival(fault_location="cart.js:14")], ["cart.js:totalFor", "unproven"]),
        "uncertain": ([reply(), rival()], ["The cart is not awaited.", "unproven"]),
    }
    with dashboard("--db", db_path, "--config", config, "--policy", policy) as server:
        for verdict, (replies, words) in cases.items():
            for number, one in enumerate(replies):
                (tmp_path / f"{number}.json").write_text(f"{json.dumps(one)}\n\n{patch}")
            visit(page, server, "diagnose")
            page.get_by_label("Crash", exact=True).fill(TRACE)
            page.get_by_label("Crash", exact=True).blur()
            settle(page)
            page.get_by_role("button", name="Diagnose").click()
            decision = page.locator(".dg-decision")
            expect(decision).to_contain_class(f"dg-{verdict}")
            for word in words:
                expect(decision).to_contain_text(word)
            as_diagnosis = decision.get_by_role("heading", name="Diagnosis")
            expect(as_diagnosis).to_have_count(int(verdict == "show"))
