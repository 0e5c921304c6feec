"""Starts the real dashboard command and a Chromium, for tests and screenshots."""

import re
import shutil
import subprocess
import sys
from contextlib import contextmanager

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


@contextmanager
def chromium():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium(), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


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
