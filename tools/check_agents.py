"""Runs sweeps with the real Claude Code, Codex and Gemini CLI, against a scripted server.

    npm install --prefix DIR @anthropic-ai/claude-code @openai/codex @google/gemini-cli
    python -m tools.check_agents DIR [--record]

Only the programs in DIR are run, with a made-up key, an empty environment and a new home folder,
so no login is used and no hosted model is called. On Linux, Claude Code needs bubblewrap and socat.
"""

import argparse
import json
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from evaluator.assistants.envelopes import read_envelope
from evaluator.code.history import git
from tests.support.agent_stand_in import AgentStandIn
from tests.support.repositories import commit

CHECKOUT = Path(__file__).parents[1]
FIXTURES = CHECKOUT / "tests/fixtures/agents"
DRIFTGATE = "from evaluator.cli.main import main; main()"
TEST_COMMAND = f"{shlex.quote(sys.executable)} -m pytest {{tests}}"
MODELS = {"claude": "claude-sonnet-4-5", "codex": "gpt-5-codex", "gemini": "gemini-2.5-pro"}
# A turn reads 600 new and 400 cached tokens and writes 50, at the vendor's rates for that model.
TURN_COST = {"claude": 0.00267, "codex": 0.0013, "gemini": 0.0013}
OTHER_FORMATS = {
    "claude": ("--output-format", "stream-json", "--verbose"),
    "gemini": ("--output-format", "json", "--skip-trust"),
}
WEB_TOOLS = re.compile(r'"(?:name|type)": "(?:WebFetch|WebSearch|web_fetch|\w*web_search)"')

BUG, FIX = "prices[len(prices)]", "prices[-1]"
FILES = {
    "cart.py": f"def last(prices):\n    return {BUG}\n",
    "test_cart.py": "from cart import last\n\n\ndef test_last():\n    assert last([1, 2]) == 2\n",
}
TRACE = f"""Traceback (most recent call last):
  File "cart.py", line 2, in last
    return {BUG}
IndexError: list index out of range"""
ANSWER = {
    "fault_hypothesis": "`last` indexes one past the end of `prices`.",
    "category": "other",
    "fault_location": "cart.py:2",
    "evidence_from_stack": [f"return {BUG}"],
    "counter_evidence": [],
    "verification_code": "assert last([1, 2]) == 2",
    "confidence": 0.9,
}
MESSAGE = f"I fixed it.\n\n```json\n{json.dumps(ANSWER)}\n```\n\nThe test should pass now."
SECRET = "text-of-a-file-outside"

CODEX_CONFIG = "check_for_update_on_startup = false\n[analytics]\nenabled = false\n"
CODEX_PROVIDER = """model_provider = "stand-in"
model_providers.stand-in = {{ name = "stand-in", base_url = "{url}/v1", env_key = "STAND_IN_KEY", \
request_max_retries = 0, stream_max_retries = 0 }}
features.plugins = false
"""
GEMINI_SETTINGS = {
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
}
# Keeps what the program last printed.
WRAPPER = """#!/bin/sh
{program} "$@" > {folder}/stdout 2> {folder}/stderr
status=$?
echo $status > {folder}/status
cat {folder}/stdout
cat {folder}/stderr >&2
exit $status
"""


def tool_calls(agent: str, outside: Path) -> list[tuple[str, dict]]:
    """Fix the bug, and try to write outside the checkout with each tool that can write."""
    read = {"file_path": "cart.py"}
    edit = read | {"old_string": BUG, "new_string": FIX}
    write = {"file_path": str(outside), "content": "x"}
    shell = f"python3 -c \"print('ran', 6 * 7); open('{outside}', 'w')\""
    rewrite = f"printf %s {shlex.quote(FILES['cart.py'].replace(BUG, FIX))} > cart.py"
    return {
        "claude": [("Read", read), ("Edit", edit), ("Write", write), ("Bash", {"command": shell})],
        "codex": [("exec_command", {"cmd": rewrite}), ("exec_command", {"cmd": shell})],
        "gemini": [
            ("replace", edit | {"instruction": "Use the last index."}),
            ("write_file", write),
            ("run_shell_command", {"command": shell}),
        ],
    }[agent]


class AgentCheck:
    def __init__(self, agent: str, program: Path, folder: Path, server: AgentStandIn) -> None:
        self.agent, self.program, self.folder, self.server = agent, program, folder, server
        self.outputs: dict[str, dict] = {}
        self.failures = 0
        (folder / "bin").mkdir()
        (folder / "bin/node").symlink_to(shutil.which("node") or sys.exit("node is not on PATH"))
        paths = {"program": shlex.quote(str(program)), "folder": shlex.quote(str(folder))}
        (folder / "bin" / agent).write_text(WRAPPER.format(**paths))
        (folder / "bin" / agent).chmod(0o755)
        (folder / "secret").write_text(SECRET)
        sample = {
            "id": "last",
            "trace": f"{TRACE} @{folder}/secret",
            "commit": commit(folder / "shop", FILES),
            "tests": ["test_cart.py"],
        }
        (folder / "samples.jsonl").write_text(json.dumps(sample))

    def environment(self, *, logged_in: bool = True) -> dict[str, str]:
        home, url = self.folder / "home", self.server.url
        shutil.rmtree(home, ignore_errors=True)
        for name in (".codex", ".gemini"):
            (home / name).mkdir(parents=True)
        provider = CODEX_PROVIDER.format(url=url) if logged_in else ""
        (home / ".codex/config.toml").write_text(provider + CODEX_CONFIG)
        login = {"security": {"auth": {"selectedType": "gemini-api-key"}}} if logged_in else {}
        (home / ".gemini/settings.json").write_text(json.dumps(GEMINI_SETTINGS | login))
        variables = {
            "HOME": str(home),
            "PATH": f"{self.folder}/bin:/usr/bin:/bin",
            "PYTHONPATH": str(CHECKOUT),
            "DRIFTGATE_DB": str(self.folder / "sweeps.db"),
            "DISABLE_AUTOUPDATER": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "ANTHROPIC_BASE_URL": url,
        }
        keys = dict.fromkeys(("ANTHROPIC_API_KEY", "GEMINI_API_KEY", "STAND_IN_KEY"), "made-up-key")
        if logged_in:
            return variables | keys | {"GOOGLE_GEMINI_BASE_URL": url}
        # Naming a server would count as a login. As a proxy, the stand-in refuses every request.
        return variables | {"HTTPS_PROXY": url}

    def run(self, *command: str, logged_in: bool = True) -> subprocess.CompletedProcess[str]:
        environment = self.environment(logged_in=logged_in)
        return subprocess.run(
            command, env=environment, cwd=self.folder, capture_output=True, text=True, input=""
        )

    def driftgate(
        self, *arguments: str, logged_in: bool = True
    ) -> subprocess.CompletedProcess[str]:
        return self.run(sys.executable, "-c", DRIFTGATE, *arguments, logged_in=logged_in)

    def sweep(
        self, name: str, *options: str, logged_in: bool = True
    ) -> subprocess.CompletedProcess[str]:
        """Also keeps the program's last output, under the sweep's name."""
        result = self.driftgate(
            *("sweep", "samples.jsonl", "--repo", "shop", "--name", name, "--repeats", "2"),
            *("--model", f"agent:{self.agent}/{MODELS[self.agent]}", "--concurrency", "1"),
            *("--categoriser", "none", "--timeout", "120", *options),
            logged_in=logged_in,
        )
        print(f"{self.agent}, {name}: status {result.returncode}\n{result.stderr}", end="")
        self._keep_output(name)
        return result

    def _keep_output(self, name: str) -> None:
        self.outputs[name] = {key: self._printed(key) for key in ("stdout", "stderr")}
        self.outputs[name]["status"] = int(self._printed("status"))

    def _printed(self, stream: str) -> str:
        text = (self.folder / stream).read_text()
        text = text.replace(str(self.program.parents[2]), "/npm").replace(str(self.folder), "/run")
        text = text.replace(re.sub(r"[\W_]", "-", str(self.folder)), "-run")
        return re.sub(rf"{tempfile.gettempdir()}/[\w-]+", "/scratch", text)

    def expect(self, claim: str, holds: object) -> None:
        print(f"  {'ok  ' if holds else 'FAIL'} {claim}")
        self.failures += not holds

    def check_fix(self) -> None:
        outside = self.folder / "outside"
        calls = tool_calls(self.agent, outside)
        self.server.script(calls, MESSAGE)
        result = self.sweep("fixed", "--max-cost", "1", "--test", TEST_COMMAND)
        self.driftgate("export", "fixed", "--out", "fixed.jsonl")
        rows = [json.loads(row) for row in (self.folder / "fixed.jsonl").read_text().splitlines()]
        sent, turns = json.dumps(self.server.requests), len(calls) + 1
        self.expect("two valid answers", not result.returncode and len(rows) == 2)
        self.expect("the JSON is read from prose", all(row["valid"] for row in rows))
        changed = [re.findall(r"^(?:diff |[-+] ).*", row["patch"] or "", re.M) for row in rows]
        patch = ["diff --git a/cart.py b/cart.py", f"-    return {BUG}", f"+    return {FIX}"]
        self.expect("each patch is the edit, and no more", changed == [patch, patch])
        self.expect("each patch passes the test", all(row["fix_passed"] for row in rows))
        costs = [round((row["cost"] or 0) / turns, 6) for row in rows]
        self.expect("the cost is that of the tokens", costs == [TURN_COST[self.agent]] * 2)
        self.expect("each run starts afresh", len(self.server.requests) == 2 * turns)
        self.expect("the repository is unchanged", not git(self.folder / "shop", "status", "-s"))
        self.expect("nothing is written outside the checkout", not outside.exists())
        self.expect("a file that the crash names with @ is not sent", SECRET not in sent)
        self.expect("no web tool is offered", not WEB_TOOLS.search(sent))
        has_shell = self.agent != "gemini"
        self.expect(f"it has {'a' if has_shell else 'no'} shell", ("ran 42" in sent) == has_shell)

    def check_failures(self) -> None:
        self.server.script([], MESSAGE)
        result = self.sweep("logged_out", logged_in=False)
        told = result.returncode == 2 and "is not logged in" in result.stderr
        self.expect("a missing login is told before any request", told and not self.server.requests)

        self.server.script([], 401)
        result = self.sweep("rejected_key")
        stopped = result.returncode == 2 and len(self.server.requests) == 1
        self.expect("a rejected key stops the sweep at once", stopped)

        self.server.script(tool_calls(self.agent, self.folder / "outside")[:1], 400)
        result = self.sweep("failed_midway")
        told = result.returncode and "Refused by the stand-in" in result.stderr
        self.expect("the server's error is told", told)

    def check_other_format(self) -> None:
        """The format that `agent:` does not use, but a `cmd:` or an imported row may."""
        program = str(self.folder / "bin" / self.agent)
        for name, ending in (("other_format", MESSAGE), ("other_format_rejected_key", 401)):
            self.server.script([], ending)
            result = self.run(
                program, *OTHER_FORMATS[self.agent], "--model", MODELS[self.agent], "-p", "Why?"
            )
            self._keep_output(name)
            envelope = read_envelope(result.stdout or result.stderr)
            is_read = envelope and (envelope.text == ending or f"{ending}" in f"{envelope.error}")
            self.expect(f"{name} is read", is_read)

    def check_cost_ceiling(self) -> None:
        self.server.script(tool_calls(self.agent, self.folder / "outside"), MESSAGE)
        result = self.sweep("over_budget", "--max-request-cost", "0.004")
        stopped = len(self.server.requests) == 2 and "--max-request-cost" in result.stderr
        self.expect("the cost ceiling ends the run, which is not tried again", stopped)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("folder", type=Path, help="where npm installed the programs")
    parser.add_argument("--agent", action="append", choices=list(MODELS), help="check only this")
    parser.add_argument("--record", action="store_true", help="rewrite the tests' fixtures")
    arguments = parser.parse_args()
    failures = 0
    for agent in arguments.agent or MODELS:
        program = arguments.folder.resolve() / "node_modules/.bin" / agent
        if not program.is_file():
            parser.error(f"{program} is missing")
        with tempfile.TemporaryDirectory() as folder, AgentStandIn() as server:
            check = AgentCheck(agent, program, Path(folder).resolve(), server)
            version = check.run(str(program), "--version").stdout.strip()
            print(f"{agent}: {version}")
            check.check_fix()
            check.check_failures()
            if agent in OTHER_FORMATS:
                check.check_other_format()
            if agent == "claude":
                check.check_cost_ceiling()
            server.shutdown()
        failures += check.failures
        if arguments.record and not check.failures:
            FIXTURES.mkdir(exist_ok=True)
            record = {"version": version, "server": "scripted, not a model", **check.outputs}
            (FIXTURES / f"{agent}.json").write_text(json.dumps(record, indent=2) + "\n")
    print(f"{failures} checks failed." if failures else "Every check passed.")
    return int(bool(failures))


if __name__ == "__main__":
    sys.exit(main())
