"""Labelling in Chromium: labels that count, and none that is lost."""

import pytest
from playwright.sync_api import expect

from evaluator.store.database import open_database
from evaluator.store.labels import Label, add_label, all_labels
from tests.support.browser import MARKS, dashboard, downloaded, query, settle, visit
from tests.support.synthetic_sweeps import drifting_sweep

pytestmark = MARKS


@pytest.fixture(scope="module")
def database(tmp_path_factory):
    path = tmp_path_factory.mktemp("labels") / "labels.db"
    drifting_sweep(path, "main", 6, ["alpha"], labelled=False, repeats=3)
    return path


@pytest.fixture(scope="module")
def server(database):
    with dashboard("--db", database) as process:
        yield process


def labels_on(database, sample_id):
    with open_database(database) as opened:
        return [one for one in all_labels(opened) if one.sample_id == sample_id]


def press(page, button):
    settle(page)
    page.locator(".st-key-label-form").get_by_role("button", name=button, exact=True).click()


def test_a_label_is_checked_and_keeps_what_another_tab_saved(page, server, database):
    form, newer = page.locator(".st-key-label-form"), page.context.new_page()
    for tab in (page, newer):
        visit(tab, server, "sample", sample="crash-0000")
    for location, why in {
        "the retry loop": "names no file, line or function",
        "cart.js:600": "is past the end of cart.js",
        "crat.js:6": "is in no file of the crash's trace or sources",
    }.items():
        page.get_by_label("True location").fill(location)
        press(page, "Save and next")
        expect(form).to_contain_text(f"“{location}” {why}")
    expect(form).to_contain_text("cart.js:totalFor")
    expect(page.get_by_role("button", name="Save it anyway")).to_be_visible()
    assert labels_on(database, "crash-0000") == []

    newer.locator(".st-key-label-form").get_by_text("type misuse", exact=True).click()
    press(newer, "Save")
    expect(newer.locator(".dg-label")).to_contain_text("type_misuse")
    page.get_by_label("True location").fill("cart.js:totalFor")
    press(page, "Save")
    expect(page.locator(".dg-label")).to_contain_text("type_misuse in cart.js:totalFor")

    [first] = labels_on(database, "crash-0000")
    with open_database(database) as opened:
        add_label(opened, Label(first.crash_key, first.sample_id, "second", "1", cannot_tell=True))
    page.reload()
    expect(form).to_contain_text("These labels disagree")


def test_a_verdict_alone_can_be_given_blind(page, server, database):
    form = page.locator(".st-key-label-form")
    visit(page, server, "sample", sample="crash-0001", blind="1", claim="hypothesis")
    expect(form).to_contain_text("The typical answer. Is this the cause?")
    expect(page.locator(".dg-story, .dg-chip")).to_have_count(0)
    press(page, "Save and next")
    expect(form).to_contain_text("Confirm or refute the typical answer first")
    press(page, "Refuted")
    expect(page.locator(".dg-label")).to_contain_text("Refuted")
    press(page, "Save and next")
    expect(page.locator("h1")).to_contain_text("What caused")
    assert query(page)["sample"] != "crash-0001"
    assert [one.confirmed for one in labels_on(database, "crash-0001")] == [False]


def test_a_page_works_after_a_cut_that_outlasts_its_session(page, database):
    connections, is_cut = [], False

    def connect(socket):
        if is_cut:
            socket.close()
        else:
            connections.append((socket, socket.connect_to_server()))

    page.route_web_socket("**/stream", connect)
    # Streamlit otherwise keeps a disconnected session for two minutes.
    brief = "from dashboard import server; server._OPTIONS['server.disconnectedSessionTTL'] = 1"
    with dashboard("--db", database, prelude=brief) as server:
        visit(page, server, "sample", sample="crash-0004", blind="1")
        page.get_by_label("True location").fill("cart.js:checkout")
        is_cut = True
        for end in connections.pop():
            end.close()
        expect(page.locator(".st-key-label-form input").first).to_be_disabled()
        page.wait_for_timeout(2000)
        is_cut = False
        press(page, "Save and next")
        expect(page.locator("h1")).not_to_contain_text("crash-0004")
    assert [one.locations for one in labels_on(database, "crash-0004")] == [("cart.js:checkout",)]


def test_open_pages_work_after_a_restart_of_the_server(page, server, database):
    """It ends the file's server, so it comes last."""
    judging, threshold = page.context.new_page(), page.context.new_page()
    visit(page, server, "sample", sample="crash-0002", blind="1")
    visit(judging, server, "sample", sample="crash-0003", blind="1", claim="hypothesis")
    visit(threshold, server, "threshold")
    page.get_by_label("True location").fill("cart.js:checkout")
    server.terminate()
    server.wait()
    expect(page.locator(".st-key-label-form input").first).to_be_disabled()
    with dashboard("--db", database, "--port", server.url.rpartition(":")[2]):
        press(page, "Save and next")
        expect(page.locator("h1")).not_to_contain_text("crash-0002")
        assert [one.locations for one in labels_on(database, "crash-0002")] == [
            ("cart.js:checkout",)
        ]
        press(judging, "Refuted")
        expect(judging.locator(".dg-label")).to_contain_text("Refuted")
        assert b"driftgate-policy" in downloaded(threshold, "Download, uncertified")
