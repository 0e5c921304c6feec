"""How much longer each dashboard page takes to render on a large sweep. Answers are synthetic.

    python -m benchmarks.dashboard_scale [--answers 1000000]

A time runs from the click on a page's link, in Chromium, until its last chart is drawn. It is the
best of three, and before each the server's cached results are made out of date. The large database
is the small one's rows, copied under new sample ids.
"""

import argparse
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

from evaluator.common.clock import now
from evaluator.results.cache import setup_summary
from evaluator.store.database import open_database
from evaluator.store.labels import Label, add_label
from evaluator.store.sweeps import find_sweep, sweep_setups
from tests.support.browser import PATIENCE_MS, chromium, dashboard, settle
from tests.support.synthetic_sweeps import drifting_sweep

SMALL = 10_000
TARGET = 3
_SETUPS = ("alpha", "beta")
_ROUNDS = 3
_HEADINGS = {
    "Samples": "Where does",
    "Sample": "How does",
    "Threshold": "When should",
    "Diagnose": "What would",
    "Sweeps": "How far",
    "Models": "Which setup",
}
_STRIDE = 10_000
"""The step between the row ids of one copy and the next."""

_NAME = "{} || '-' || ?1"
_KEY = "crash_key || ?1"
_COPIED = {
    "samples": (
        "id",
        {
            "name": _NAME.format("name"),
            "crash_key": _KEY,
            "body": f"json_set(body, '$.id', {_NAME.format('name')})",
        },
    ),
    "labels": ("id", {"crash_key": _KEY}),
    "cells": ("id", {"sample_row": "sample_row + ?1"}),
    "answers": ("cell_id", {}),
    "cell_summaries": ("cell_id", {"sample_id": _NAME.format("sample_id")}),
}


def multiply(path, times):
    with open_database(path) as database, database.transaction():
        for table, (row_id, changes) in _COPIED.items():
            columns = [row[1] for row in database.execute(f"PRAGMA table_info({table})")]
            values = ", ".join(({row_id: f"{row_id} + ?1"} | changes).get(c, c) for c in columns)
            query = f"INSERT INTO {table} SELECT {values} FROM {table} WHERE {row_id} < {_STRIDE}"
            for copy in range(1, times):
                database.execute(query, (copy * _STRIDE,))
        database.execute("UPDATE setups SET revision = revision + 1")
        for stored in sweep_setups(database, find_sweep(database)):
            setup_summary(database, stored)


def outdate_caches(path):
    with open_database(path) as database:
        database.execute("UPDATE setups SET revision = revision + 1, summarised = summarised + 1")


def relabel(path):
    with open_database(path) as database:
        [(key, name)] = database.execute("SELECT crash_key, name FROM samples LIMIT 1").fetchall()
        add_label(database, Label(key, name, now(), now(), "input_validation", ("cart.js:2",)))


def timed(page, action, awaited):
    started = time.perf_counter()
    action()
    page.wait_for_selector(awaited)
    settle(page)
    return time.perf_counter() - started


def opening(page, name):
    link = page.get_by_role("link", name=name, exact=True)
    return timed(page, partial(link.dispatch_event, "click"), f"h1:has-text('{_HEADINGS[name]}')")


def best_openings(page, names, before):
    rounds = []
    for _ in range(_ROUNDS):
        before()
        rounds.append({name: opening(page, name) for name in names})
    return {name: min(times[name] for times in rounds) for name in names}


def requested_reads(page):
    """A small sweep has done these by itself, and a large one offers a button."""

    def press(button, awaited):
        offer = page.get_by_role("button", name=button)
        return timed(page, offer.click, awaited) if offer.count() else None

    opening(page, "Threshold")
    times = {"calibrate": press("Calibrate", "[data-figure]")}
    page.get_by_role("slider", name="Target error").focus()
    move = partial(page.keyboard.press, "PageUp")
    times["then move the target"] = timed(page, move, ".dg-notice:has-text('at most 15%')")
    opening(page, "Models")
    page.get_by_role("tab", name="Compare two").click()
    page.wait_for_selector("text=B, the change")
    settle(page)
    return times | {"compare": press("Compare them", "text=Paired differences")}


def measure(browser, path):
    with dashboard("--db", path) as server:
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(PATIENCE_MS)
        page.goto(server.url)
        settle(page)
        pages = best_openings(page, _HEADINGS, partial(outdate_caches, path))
        relabelled = best_openings(page, ("Samples", "Models"), partial(relabel, path))
        pages |= {f"{name}, after a label": taken for name, taken in relabelled.items()}
        requested = requested_reads(page)
        page.close()
    return pages, requested


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--answers", type=int, default=1_000_000)
    times = max(parser.parse_args().answers // SMALL, 1)
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        small, large = Path(folder) / "small.db", Path(folder) / "large.db"
        drifting_sweep(small, "scale", SMALL // 10 // len(_SETUPS), _SETUPS)
        shutil.copy(small, large)
        multiply(large, times)
        (few, _), (many, requested) = measure(browser, small), measure(browser, large)
    print(f"{'seconds, at this many answers':32}{SMALL:>10,}{SMALL * times:>12,}   ratio")
    for name in few:
        ratio = many[name] / few[name]
        verdict = "" if ratio <= TARGET else f"  over {TARGET}x"
        print(f"{name:32}{few[name]:10.2f}{many[name]:12.2f}{ratio:7.1f}x{verdict}")
    print("Work that grows with the sweep, and that a large one starts only when asked:")
    for name, taken in requested.items():
        if taken is not None:
            print(f"{name:42}{taken:12.2f}")


if __name__ == "__main__":
    main()
