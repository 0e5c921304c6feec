"""Takes the README's screenshots of the dashboard, from the recorded experiment.

python -m tools.screenshots [--sample ID] [--db FILE] [--out docs/images]
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from evaluator.exchange.recorded import EXAMPLE_SAMPLE, recorded_database, recording_path
from tests.support.browser import chromium, dashboard, settle

_WIDTH = 1280


def capture(page, url, height, path):
    page.set_viewport_size({"width": _WIDTH, "height": height})
    page.goto(url)
    settle(page)
    page.screenshot(path=path, animations="disabled")
    print(f"{path}: {path.stat().st_size // 1024} kB")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", default=EXAMPLE_SAMPLE)
    parser.add_argument("--db", type=Path, help="Show this database in place of the recording.")
    parser.add_argument("--out", type=Path, default=Path("docs/images"))
    options = parser.parse_args()
    if not options.db and not recorded_database():
        sys.exit(f"There is no recording at {recording_path()}.")
    options.out.mkdir(parents=True, exist_ok=True)
    environment = {name: value for name, value in os.environ.items() if name != "DRIFTGATE_DB"}
    with (
        tempfile.TemporaryDirectory() as empty,
        dashboard(
            *(["--db", options.db.resolve()] if options.db else []), cwd=empty, env=environment
        ) as server,
        chromium() as browser,
    ):
        page = browser.new_page(color_scheme="light")
        capture(page, server.url, 1000, options.out / "models.png")
        sample = urlencode({"sample": options.sample})
        capture(page, f"{server.url}/sample?{sample}", 1240, options.out / "sample.png")


if __name__ == "__main__":
    main()
