"""`agent:NAME` and `agent:NAME/MODEL`: a vendor's coding agent, run with its own login.

To add one, subclass `AgentAssistant`, list it in `KINDS`, and read its output in `envelopes`.
Its flags must confine its edits to the checkout, keep it off the web, where the fix may be, and
let no run remember another. `tools/check_agents.py` checks that against the real programs.
"""

import json
import logging
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

from evaluator.assistants.base import one_line
from evaluator.assistants.command import CALLER_DIR_VARIABLE, CommandAssistant
from evaluator.assistants.pricing import agent_price
from evaluator.code.trees import Tree
from evaluator.common.errors import InputError
from evaluator.common.processes import spawned
from evaluator.common.scratch import scratch_folder
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Setup

logger = logging.getLogger(__name__)

AGENT_DEFAULTS = {"arm": "fix", "timeout_s": 20 * 60}
AGENT_CONCURRENCY = 3

_LOGIN_CHECK_S = 30
_MODEL_NAME = re.compile(r"\w\S*")
_UNUSED_SETTINGS = ("temperature", "max_tokens", "params", "api_base", "api_key_env")
# A command runs unasked inside the sandbox. With no sandbox it needs approval, so it is refused.
_CLAUDE_SANDBOX = {
    "enabled": True,
    "autoAllowBashIfSandboxed": True,
    "allowUnsandboxedCommands": False,
}


class AgentAssistant(CommandAssistant):
    """Gives the prompt to the program on standard input. This base refuses an unknown agent."""

    prefixes = ("agent:",)
    name_may_hold_secrets = False

    program: ClassVar[str] = ""
    package: ClassVar[str]
    """Its name on npm."""
    arguments: ClassVar[tuple[str, ...]]
    variables: ClassVar[Mapping[str, str]] = {}
    cost_ceiling_flag: ClassVar[str | None] = None
    login_check: ClassVar[tuple[str, ...]]
    """Arguments that call no model, and that print `logged_out` if there is no login."""
    logged_out: ClassVar[str]
    how_to_log_in: ClassVar[str]

    @classmethod
    def claims(cls, model: str) -> bool:
        name = model.partition("/")[0]
        return name == f"agent:{cls.program}" if cls.program else super().claims(model)

    def _check(self, setup: Setup) -> None:
        _, slash, self._model = setup.model.partition("/")
        if not self.program or (slash and not _MODEL_NAME.fullmatch(self._model)):
            known = ", ".join(f"agent:{agent.program}" for agent in AgentAssistant.__subclasses__())
            raise InputError(
                f"unknown agent {setup.model!r}; choose from {known}, or add /MODEL to one. "
                "Run any other program with cmd:"
            )
        for name in _UNUSED_SETTINGS:
            if getattr(setup, name) not in (None, {}):
                raise InputError(f"{setup.model} would ignore {name}; it uses its own settings")

    def takes_images(self) -> bool:
        return False

    def check_ready(self) -> None:
        """Raise InputError if the program or its login is missing. Nothing is spent."""
        if shutil.which(self.program) is None:
            raise InputError(
                f"{self._setup.model} needs `{self.program}`, which is not on PATH; "
                f"install it with `npm install -g {self.package}`"
            )
        if self._is_logged_out():
            raise InputError(f"`{self.program}` is not logged in; {self.how_to_log_in}")
        if not (self.may_report_cost or agent_price(self._setup)):
            logger.warning(
                "%s will have no cost, as it reports only tokens. Name a model that litellm "
                "lists (agent:%s/MODEL), or give its prices.",
                *(self._setup.name, self.program),
            )

    def _is_logged_out(self) -> bool:
        """False when in doubt, since a run with no login fails at once and costs nothing."""
        with (
            suppress(OSError, subprocess.TimeoutExpired),
            scratch_folder() as folder,
            spawned(
                [self.program, *self.login_check],
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            ) as process,
        ):
            return self.logged_out.encode() in process.communicate(timeout=_LOGIN_CHECK_S)[0]
        return False

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        return super()._request(prompt) | {"messages": prompt.messages}

    def _input(self, request: dict[str, Any]) -> bytes:
        text = "\n\n".join(message["content"] for message in request["messages"])
        return text.encode(errors="replace")

    def _environment(self, prompt: Prompt, tree: Tree | None) -> dict[str, str]:
        variables = super()._environment(prompt, tree) | dict(self.variables)
        del variables[CALLER_DIR_VARIABLE]  # The fix may be there.
        return variables

    def _command_line(self, request: dict[str, Any]) -> str:
        words = [self.program, *self.arguments, *(["--model", self._model] if self._model else [])]
        if self.cost_ceiling_flag and self._setup.max_request_cost:
            words += [self.cost_ceiling_flag, str(self._setup.max_request_cost)]
        # With no checkout, as for a judge, it must still not edit the user's own folder.
        folder = shlex.quote(request.get("checkout") or request["scratch"])
        # Its sandbox may write to TMPDIR, and the usual one holds the other checkouts.
        command = shlex.join(["env", "-u", "OLDPWD", f"TMPDIR={request['scratch']}", *words])
        return f"cd {folder} && exec {command}"

    async def _call(self, request: dict[str, Any], prompt: Prompt, tree: Tree | None) -> str:
        if tree:
            logger.info("%s is working on %s.", self._setup.name, one_line(request["id"]))
        with scratch_folder() as scratch:
            return await super()._call(request | {"scratch": str(scratch)}, prompt, tree)


class ClaudeCode(AgentAssistant):
    program = "claude"
    package = "@anthropic-ai/claude-code"
    arguments = (
        "--print",
        *("--output-format", "json"),
        *("--permission-mode", "acceptEdits"),
        *("--tools", "Bash,Edit,Glob,Grep,Read,Write"),
        *("--settings", json.dumps({"sandbox": _CLAUDE_SANDBOX})),
        "--strict-mcp-config",
        "--no-session-persistence",
    )
    variables: ClassVar[Mapping[str, str]] = {
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
        # Otherwise `@/any/path` in a crash report sends that file to the model.
        "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    }
    cost_ceiling_flag = "--max-budget-usd"
    login_check = ("auth", "status", "--json")
    logged_out = '"loggedIn": false'
    how_to_log_in = "run `claude auth login`, or set ANTHROPIC_API_KEY"


class Codex(AgentAssistant):
    program = "codex"
    package = "@openai/codex"
    arguments = (
        "exec",
        "--json",
        *("--sandbox", "workspace-write"),
        *("--config", "sandbox_workspace_write.exclude_slash_tmp=true"),
        *("--config", "sandbox_workspace_write.writable_roots=[]"),
        *("--config", "sandbox_workspace_write.network_access=false"),
        *("--config", "approval_policy=never"),
        *("--config", "web_search=disabled"),
        *("--config", "features.memories=false"),
        "--ephemeral",
        "--skip-git-repo-check",
    )
    may_report_cost = False
    login_check = ("login", "status")
    logged_out = "Not logged in"
    how_to_log_in = "run `codex login`, or set CODEX_API_KEY"

    def _is_logged_out(self) -> bool:
        """`codex login status` overlooks a key in the environment, and other providers."""
        if any(map(os.environ.get, ("CODEX_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL"))):
            return False
        folders = (os.environ.get("CODEX_HOME") or Path.home() / ".codex", "/etc/codex")
        for config in (Path(folder, "config.toml") for folder in folders):
            with suppress(OSError):
                if re.search(b"model_provider|base_url", config.read_bytes()):
                    return False
        return super()._is_logged_out()


class GeminiCli(AgentAssistant):
    program = "gemini"
    package = "@google/gemini-cli"
    arguments = (
        # Plain `json` leaves out the tokens of a run that fails.
        *("--output-format", "stream-json"),
        # It may edit files in its folder, and has no shell.
        *("--approval-mode", "auto_edit"),
        *("--policy", str(Path(__file__).with_name("gemini_policy.toml"))),
        # It runs only in a folder that it trusts, and every checkout is new to it.
        "--skip-trust",
    )
    login_check = ("--list-sessions",)
    logged_out = "Please set an Auth method"
    how_to_log_in = "run `gemini` and sign in, or set GEMINI_API_KEY"
