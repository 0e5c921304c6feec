"""The languages whose steps can be run, and their interpreters."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from pathlib import Path, PurePosixPath

from evaluator.depth.sandbox import WORKING_DIRECTORY

_PROBE_FOLDER = ".driftgate"


@dataclass(frozen=True, slots=True)
class Language:
    name: str
    """Also the name of its tree-sitter grammar."""
    suffixes: tuple[str, ...]
    fence_tags: tuple[str, ...]
    blocks: tuple[str, ...]
    """The nodes whose children are statements."""
    functions: tuple[str, ...]
    failure: str
    """A statement that fails as an assertion does."""
    show: str
    """A statement that prints the expression put in its braces."""
    probe_call: Callable[[str, bool], str]
    """The code that visits a step, given the step and whether it awaits."""
    probe_source: str
    probe_path: str | None = None
    """Where the program finds the probe. None appends it to the file that holds the step."""
    environment: dict[str, str] = field(default_factory=dict)

    def probe_text(self) -> str:
        return (files(__package__) / "probes" / self.probe_source).read_text(encoding="utf-8")


@dataclass(frozen=True, slots=True)
class Interpreter:
    command: tuple[str, ...]
    visible: tuple[Path, ...]
    """What the sandbox shows of it. Never its whole prefix, which may be the user's home."""
    environment: dict[str, str] = field(default_factory=dict)


def _python_call(code: str, awaits: bool) -> str:
    probe = "__import__('driftgate_probe')"
    return f"await {probe}.visit_awaiting({code!a})" if awaits else f"{probe}.visit({code!a})"


def _javascript_call(code: str, awaits: bool) -> str:
    if awaits:
        return f"await driftgateProbe.visitAwaiting(async () => {{\n{code}\n}})"
    return f"driftgateProbe.visit(() => {{\n{code}\n}})"


def _java_call(code: str, _awaits: bool) -> str:
    # Inline, since a lambda could not read the variables that the method reassigns.
    return (
        f"if (DriftgateProbe.begin()) try {{ if (true) {{\n{code}\n}} DriftgateProbe.end(null); }} "
        "catch (Throwable driftgateError) { DriftgateProbe.end(driftgateError); }"
    )


PYTHON = Language(
    name="python",
    suffixes=(".py",),
    fence_tags=("python", "python3", "py"),
    blocks=("module", "block"),
    functions=("function_definition",),
    failure="assert False",
    show="print(repr(({})))",
    probe_call=_python_call,
    probe_source="python_probe.py",
    probe_path=f"{_PROBE_FOLDER}/driftgate_probe.py",
    environment={"PYTHONPATH": f"{WORKING_DIRECTORY}/{_PROBE_FOLDER}"},
)
JAVASCRIPT = Language(
    name="javascript",
    suffixes=(".js", ".cjs", ".mjs"),
    fence_tags=("javascript", "js", "node", "typescript", "ts"),
    blocks=("program", "statement_block", "switch_case", "switch_default"),
    functions=(
        "function_declaration",
        "generator_function_declaration",
        "function_expression",
        "arrow_function",
        "method_definition",
    ),
    failure="driftgateProbe.fail();",
    show=";console.log(({}));",
    probe_call=_javascript_call,
    probe_source="javascript_probe.cjs",
    probe_path=f"{_PROBE_FOLDER}/probe.cjs",
    environment={"NODE_OPTIONS": f"--require {WORKING_DIRECTORY}/{_PROBE_FOLDER}/probe.cjs"},
)
JAVA = Language(
    name="java",
    suffixes=(".java",),
    fence_tags=("java",),
    blocks=("block", "constructor_body", "switch_block_statement_group"),
    functions=("method_declaration", "constructor_declaration"),
    failure="assert false;",
    show="System.out.println({});",
    probe_call=_java_call,
    probe_source="java_probe.java",
    environment={"JDK_JAVA_OPTIONS": "-ea"},
)
LANGUAGES = (PYTHON, JAVASCRIPT, JAVA)


def language_of(path: str) -> Language | None:
    suffix = PurePosixPath(path).suffix
    return next((language for language in LANGUAGES if suffix in language.suffixes), None)


@cache
def find_interpreter(program: str) -> Interpreter | None:
    """None for a program that is not Python, Node or Java, or is not installed."""
    if re.fullmatch(r"python[\d.]*", program):
        return _python()
    if program == "node":
        return _node()
    if program == "java":
        return _java()
    return None


def _python() -> Interpreter:
    executable = Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    library = Path(sysconfig.get_path("stdlib")).resolve()
    visible = (executable, library, *_shared_libraries(executable))
    # Otherwise a set prints in another order on each run.
    return Interpreter((str(executable),), visible, {"PYTHONHASHSEED": "0"})


def _node() -> Interpreter | None:
    answer = _output_of("node", "-p", "process.execPath")
    if not answer:
        return None
    executable = Path(answer.strip().splitlines()[0])
    return Interpreter((str(executable),), (executable, *_shared_libraries(executable)))


def _java() -> Interpreter | None:
    found = re.search(
        r"java\.home = (.+)", _output_of("java", "-XshowSettings:properties", "-version")
    )
    if not found:
        return None
    home = Path(found[1])
    visible = (home / "bin/java", home / "lib", home / "conf", *Path("/etc").glob("java*"))
    options = ("-Xmx128m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData")
    return Interpreter((str(home / "bin/java"), *options), visible)


def _output_of(program: str, *arguments: str) -> str:
    """Ask a program where it lives: the one on the PATH may be a version manager's shim."""
    if shutil.which(program) is None:
        return ""
    finished = subprocess.run([program, *arguments], capture_output=True, text=True, check=False)
    return finished.stdout + finished.stderr if finished.returncode == 0 else ""


def _shared_libraries(executable: Path) -> list[Path]:
    return sorted((executable.parent.parent / "lib").glob("lib*.so*"))
