"""Starts the real dashboard command and a Chromium, for tests and screenshots."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager, suppress
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from playwright.sync_api import TimeoutError as PlaywrightTimeout
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 120_000
_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def find_chromium():
    names = ("chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, names)), None)


MARKS = [
    pytest.mark.browser,
    pytest.mark.timeout(900),
    pytest.mark.skipif(
        not find_chromium() and not os.environ.get("CI"), reason="chromium is not on PATH"
    ),
]


@contextmanager
def chromium():
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


def new_context(browser, width=1280, height=900, **options):
    context = browser.new_context(viewport={"width": width, "height": height}, **options)
    context.set_default_timeout(PATIENCE_MS)
    return context


@contextmanager
def dashboard(*arguments, prelude="pass", **options):
    """Yields the server's process, whose `url` is where it listens."""
    command = [
        sys.executable,
        "-P",
        "-c",
        f"{prelude}; from evaluator.cli.main import main; main()",
        "dashboard",
    ]
    command += ["--port", "0", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            announced = re.search(r"http://\S+", process.stdout.readline())
            assert announced, "the dashboard did not start"
            process.url = announced[0]
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()


def settle(page):
    """Wait until the script has run and every chart is drawn."""
    page.wait_for_function(
        """() => document.querySelector('[data-test-script-state="notRunning"] .dg-title')
            && !document.querySelector('[data-testid="stSkeleton"], [data-stale="true"]')
            && [...document.querySelectorAll('[data-testid="stPlotlyChart"]')]
                .every(chart => chart.querySelector('.main-svg .cartesianlayer'))""",
        timeout=PATIENCE_MS,
    )


def query(page):
    return dict(parse_qsl(urlsplit(page.url).query))


def follow(page, link, heading):
    page.get_by_role("link", name=link, exact=True).click()
    expect(page.locator("h1")).to_contain_text(heading)
    settle(page)


def visit(page, server, name, **choices):
    page.goto(f"{server.url}/{name}?{urlencode(choices)}")
    settle(page)


def choose(page, label, option):
    """A list closes when the page scrolls or is drawn again, and is then opened anew."""
    box = page.get_by_role("combobox", name=label)
    wanted = page.get_by_role("option", name=option, exact=True)
    for _ in range(5):
        box.click()
        with suppress(PlaywrightTimeout):
            return wanted.click(timeout=5000)
    return wanted.click()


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


def overprinted(page, words):
    """The pairs of these words whose boxes overlap."""
    return page.locator(words).evaluate_all(
        """all => {
            if (all.length < 9) return "too few words";
            const boxes = all.map(one => [one.textContent, one.getBoundingClientRect()]);
            const meet = (a, b) =>
                a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
            return boxes.flatMap(([word, box], at) => boxes.slice(at + 1)
                .filter(([, other]) => meet(box, other)).map(([other]) => [word, other]));
        }"""
    )
