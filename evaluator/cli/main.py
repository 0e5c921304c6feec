"""The `driftgate` command. Only the module of the chosen subcommand is imported."""

import copy
import importlib
import inspect
import logging
import sys

import click

from evaluator.cli.output import print_notice
from evaluator.common.errors import DriftgateError
from evaluator.common.processes import run_as_command
from evaluator.version import VERSION

# The first line of each command's help is here, so that `--help` imports none of them.
COMMANDS = {
    "sweep": "Ask about each crash N times, and print the report.",
    "report": "Print the metrics of a sweep, also while it runs.",
    "check": "A quick check of 5 samples x 5 answers.",
    "compare": "Tell a real difference between two setups from noise.",
    "calibrate": "Certify when to show a diagnosis, and write a policy.",
    "diagnose": 'Diagnose one crash, or say "uncertain".',
    "serve": "Run the gate as an HTTP service.",
    "feedback": "Record whether a diagnosis proved right.",
    "monitor": "Say whether a policy's certificate still holds. An alarm gives status 1.",
    "draw": "Draw live crashes at random, shown or not, to label and recalibrate on.",
    "labels": "Draw crashes to label, have a model suggest verdicts, and share label sheets.",
    "list": "List the stored sweeps, the latest first.",
    "delete": "Delete a sweep and its answers. Labels are kept.",
    "harvest": "Make labelled samples from the fix commits of a git repository.",
    "inspect": "Show how a crash is read, and the exact prompt. Nothing is sent or stored.",
    "probe": "Test whether each provider enforces the answer's schema.",
    "import": "Evaluate answers that were recorded elsewhere.",
    "export": "Write a sweep's answers as rows, the whole sweep as a bundle, or a training set.",
    "dashboard": "Compare setups, browse drift, label crashes and choose a threshold in a browser.",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"evaluator.cli.commands.{cmd_name}_command")
        command: click.Command = copy.copy(module.command)
        command.name = cmd_name
        command.help = f"{COMMANDS[cmd_name]}\n\n{inspect.cleandoc(command.help or '')}"
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(
    name="driftgate",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(VERSION, prog_name="driftgate", message="%(prog)s %(version)s")
def cli() -> None:
    """Measure how consistently an LLM diagnoses a crash, and say "uncertain" when it does not.

    Exit status: 0 done, 1 a check failed, 2 wrong usage or input, 3 stopped with work left.
    """


class _NoticeHandler(logging.Handler):
    """Looks up `sys.stderr` for each record, because a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print_notice(prefix + record.getMessage())


def _fail(message: str, status: int) -> int:
    print_notice(f"Error: {message}")
    return status


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status."""
    notices = logging.getLogger("evaluator")
    notices.handlers = [_NoticeHandler()]
    notices.setLevel(logging.INFO)
    notices.propagate = False
    try:
        return cli.main(arguments, "driftgate", standalone_mode=False, obj=arguments) or 0
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return 2
    except click.ClickException as error:
        return _fail(error.format_message(), 2)
    except click.Abort:
        return _fail("interrupted", 3)
    except DriftgateError as error:
        return _fail(str(error), error.exit_status)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}", 2)
    except MemoryError:
        return _fail("out of memory; split the input, or pass the part that matters", 2)


def main() -> None:
    run_as_command()
    try:
        sys.exit(run(sys.argv[1:]))
    except Exception:
        # Python's own status for this is 1, which would say that a check failed.
        sys.excepthook(*sys.exc_info())
        sys.exit(2)
