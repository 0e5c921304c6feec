"""Installs the product in a clean environment outside the checkout, and uses it there."""

import argparse
import json
import os
import socket
import subprocess
import tempfile
import time
import urllib.request
import venv
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]

# The server answers before it has run any page, so one is run here.
_OPEN_FIRST_PAGE = """
from importlib.resources import files
from streamlit.testing.v1 import AppTest

assert files("evaluator").joinpath("py.typed").is_file()
page = AppTest.from_file(str(files("dashboard") / "app.py"), default_timeout=120).run()
assert not page.exception and not page.error, (page.exception, page.error)
assert page.get("plotly_chart"), "the first page drew no chart"
"""


def _environment(folder: Path, requirement: str) -> Path:
    """Install into a new environment, and return the folder of its programs."""
    venv.create(folder, with_pip=True)
    pins = ["--constraint", CHECKOUT / "constraints.txt"]
    install = ["-m", "pip", "install", "--quiet", "--no-compile", *pins, requirement]
    subprocess.run([folder / "bin" / "python", *install], check=True)
    return folder / "bin"


def _requirement(source: str, folder: Path) -> str:
    if source == "git":
        return f"git+{CHECKOUT.as_uri()}"
    builder = _environment(folder / "builder", "build")
    build = [builder / "python", "-m", "build", "--outdir", folder / "dist", CHECKOUT]
    subprocess.run(build, check=True, stdout=subprocess.DEVNULL)
    [wheel] = (folder / "dist").glob("*.whl")
    return str(wheel)


def _serve(driftgate: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen([driftgate, "dashboard", "--port", str(port)]) as server:
        try:
            for _ in range(120):
                try:
                    with direct.open(f"http://127.0.0.1:{port}/_stcore/health", timeout=5):
                        return
                except OSError:
                    time.sleep(0.5)
            raise SystemExit("the dashboard did not answer")
        finally:
            server.terminate()


def _use(programs: Path) -> None:
    driftgate = programs / "driftgate"
    subprocess.run([driftgate, "--version"], check=True)
    print("The first page, on the recorded experiment", flush=True)
    subprocess.run([programs / "python", "-c", _OPEN_FIRST_PAGE], check=True)
    small = ["--model", "local/SmolLM2-135M-Instruct", "--limit", "1", "-n", "3", "--json"]
    report = json.loads(subprocess.check_output([driftgate, "sweep", *small]))
    if not report["complete"] or not report["cells"][0]["valid"]:
        raise SystemExit(f"the sweep gave no valid answer: {report['cells']}")
    _serve(driftgate)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", choices=["wheel", "git"])
    source = parser.parse_args().source
    for variable in ("DRIFTGATE_DB", "PYTHONPATH"):
        os.environ.pop(variable, None)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        requirement = _requirement(source, folder)
        os.chdir(folder)
        _use(_environment(folder / "environment", requirement))
    print(f"Installed from the {source}, swept, and served the dashboard.")


if __name__ == "__main__":
    main()
