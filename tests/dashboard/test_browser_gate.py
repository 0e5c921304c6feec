"""Threshold, Diagnose and Sweeps in Chromium."""

import json
import shlex
import sys
import zipfile
from io import BytesIO

import pytest
from playwright.sync_api import expect

from evaluator.crashes.sample import Sample
from evaluator.setups.setup import Setup
from evaluator.store.database import open_database
from evaluator.store.plan import plan_sweep
from tests.support.browser import MARKS, dashboard, downloaded, query, settle, visit
from tests.support.gate import policy_for
from tests.support.records import CART_TRACE, cart_sample, skeleton
from tests.support.synthetic_sweeps import drifting_sweep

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
