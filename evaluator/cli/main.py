"""The `driftgate` command. Commands import the library only when they run, so help is instant."""

import importlib
import logging
import sys

import click

from evaluator.cli.output import print_notice
from evaluator.common.errors import DriftgateError
from evaluator.common.processes import run_as_command
from evaluator.version import VERSION

COMMANDS = (
    "sweep",
    "report",
    "check",
    "compare",
    "calibrate",
    "diagnose",
    "serve",
    "feedback",
    "monitor",
    "draw",
    "labels",
    "list",
    "delete",
    "harvest",
    "inspect",
    "probe",
    "import",
    "export",
    "dashboard",
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = importlib.import_module(f"evaluator.cli.commands.{cmd_name}_command")
        command: click.Command = module.command
        return command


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


class _Notices(logging.Handler):
    """Writes to whatever standard error is now, since a progress bar replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        prefix = "Warning: " if record.levelno >= logging.WARNING else ""
        print_notice(prefix + record.getMessage())


def _fail(message: str, status: int) -> int:
    print_notice(f"Error: {message}")
    return status


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status."""
    notices = logging.getLogger("evaluator")
    notices.handlers = [_Notices()]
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
