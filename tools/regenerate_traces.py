"""Rewrites each bundled sample's trace.txt by running its program.

python -m tools.regenerate_traces [ID...]
"""

import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "samples"
DEFAULT_DEPLOYED_AT = "/srv/app"
NEUTRAL_PYTHON_LIBRARY = f"/usr/local/lib/python3.{sys.version_info.minor}"
# These programs run for a moment, so the optimising compiler only slows their start.
QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC")


def sample_folders() -> list[Path]:
    return sorted(path.parent for path in SAMPLES.glob("*/sample.json"))


def read_description(folder: Path) -> dict:
    return json.loads((folder / "sample.json").read_text(encoding="utf-8"))


def run_program(folder: Path, *, fixed: bool = False) -> tuple[int, str]:
    """The exit status and the output, with this machine's paths replaced by neutral ones."""
    description = read_description(folder)
    program, *arguments = description["run"]["command"]
    executable = sys.executable if program == "python3" else shutil.which(program)
    if executable is None:
        raise SystemExit(f"{folder.name} needs {program}, which is not installed")
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch).resolve()
        for part in ("src", "harness", "fix") if fixed else ("src", "harness"):
            if (folder / part).is_dir():
                shutil.copytree(folder / part, tree, dirs_exist_ok=True)
        finished = subprocess.run(
            [executable, *(QUICK_JVM if program == "java" else ()), *arguments],
            cwd=tree,
            env=description["run"].get("environment", {}),
            capture_output=True,
            encoding="utf-8",
            timeout=120,
        )
    output = (finished.stdout + finished.stderr).replace(
        str(tree), description.get("deployed_at", DEFAULT_DEPLOYED_AT)
    )
    return finished.returncode, output.replace(sysconfig.get_path("stdlib"), NEUTRAL_PYTHON_LIBRARY)


def main() -> None:
    for folder in [SAMPLES / name for name in sys.argv[1:]] or sample_folders():
        status, output = run_program(folder)
        if status == 0:
            raise SystemExit(f"{folder.name} did not fail")
        (folder / "trace.txt").write_text(output, encoding="utf-8")
        print(f"{folder.name}: {len(output.splitlines())} lines")


if __name__ == "__main__":
    main()
