"""What differs between the languages whose steps can be run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import PurePosixPath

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
