"""`driftgate harvest`."""

import os
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from evaluator.cli.options import COUNT, FILE, POSITIVE, json_option, redact_option
from evaluator.cli.output import print_json, print_text
from evaluator.common.errors import StoppedError

if TYPE_CHECKING:
    from evaluator.harvest.harvesting import Harvest

_MOST_JOBS = 4


@click.command("harvest")
@click.argument("repo", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--test",
    "command",
    required=True,
    metavar="COMMAND",
    help="A shell command that fails when a test does. {tests} becomes a commit's test files.",
)
@click.option("--out", type=FILE, required=True, help="The .jsonl file. The same file resumes.")
@click.option("--limit", type=COUNT, metavar="K", help="Stop when the file holds K samples.")
@click.option("--since", metavar="REV", help="Try only the commits after this one.")
@click.option(
    "--timeout",
    "timeout_s",
    type=POSITIVE,
    default=120,
    show_default=True,
    metavar="SECONDS",
    help="For one run of the tests.",
)
@click.option(
    "--jobs", type=COUNT, metavar="J", help="Commits at once. Default: one a core, up to 4."
)
@click.option(
    "--reruns",
    type=click.IntRange(min=0),
    default=1,
    show_default=True,
    metavar="K",
    help="Further runs on each side of a fix, to find flaky tests.",
)
@click.option(
    "--max-locations",
    "most_locations",
    type=COUNT,
    default=3,
    show_default=True,
    metavar="K",
    help="A fix that changes more functions is too wide.",
)
@click.option(
    "--pass-env",
    "passed_variables",
    multiple=True,
    metavar="NAME",
    help="A secret variable that the tests need. Others are withheld. May be repeated.",
)
@click.option("--retry", is_flag=True, help="Try the commits that were dropped again.")
@redact_option
@json_option
def command(
    repo: Path,
    out: Path,
    limit: int | None,
    since: str | None,
    jobs: int | None,
    retry: bool,
    no_redact: bool,
    as_json: bool,
    **settings: Any,
) -> int:
    """Make labelled samples from the fix commits of a git repository.

    A commit is kept if its tests fail on its parent and pass on it. This runs the repository's
    code, in temporary trees but with no sandbox.
    """
    from evaluator.code.history import Repository
    from evaluator.harvest.harvesting import harvest
    from evaluator.harvest.trial import Settings
    from evaluator.reporting.progress import ProgressDisplay
    from evaluator.sampler.interrupts import interruptible
    from evaluator.sampler.options import Progress

    if out.suffix.lower() != ".jsonl":
        raise click.UsageError(f"samples are written as JSON Lines: name a .jsonl file, not {out}")
    if not settings["command"].strip():
        raise click.UsageError("--test needs a command, such as 'pytest {tests}'")
    if not all(name in os.environ for name in settings["passed_variables"]):
        # A secret that was given in place of its name must not be printed.
        raise click.UsageError("--pass-env takes the name of a variable that is set, and no value")
    with interruptible(), ProgressDisplay() as display:
        result = harvest(
            Repository(repo),
            out,
            Settings(**settings, redact=not no_redact),
            since=since,
            limit=limit,
            jobs=jobs or min(os.cpu_count() or 1, _MOST_JOBS),
            retry=retry,
            on_progress=lambda done, total: display(Progress("Commits tried", done, total, 0)),
        )
    if as_json:
        print_json(vars(result) | {"tried": result.tried, "out": str(out)})
    else:
        print_text(_summary(result, out))
    if result.interrupted:
        again = [word for word in click.get_current_context().obj if word != "--retry"]
        raise StoppedError(f"interrupted. Resume with: {shlex.join(['driftgate', *again])}")
    return 0


def _summary(result: "Harvest", out: Path) -> str:
    from evaluator.harvest.trial import REASONS
    from evaluator.reporting.progress import duration
    from evaluator.reporting.words import counted

    lines = [
        f"Kept {counted(result.kept, 'sample')} in {out}. Tried {result.tried:,} of the "
        f"{counted(result.candidates, 'commit')} with changes to both tests and source."
    ]
    if result.dropped:
        lines.append(f"Dropped {result.dropped.total():,}:")
    for reason, count in result.dropped.most_common():
        lines.append(f"{count:6,}  {REASONS[reason]}")
        if reason in result.examples:
            lines.append(f"          as in {result.examples[reason]}")
    if result.test_runs:
        lines.append(
            f"It took {duration(result.seconds)}. Its {counted(result.test_runs, 'test run')} "
            f"add up to {duration(result.test_seconds)}."
        )
    if result.kept:
        lines.append(f"Next: driftgate sweep {shlex.quote(str(out))} --model MODEL")
    elif result.dropped:
        lines.append(
            "Check that the command passes in a fresh clone, and that it builds and runs that "
            "clone's code rather than an installed copy. If it needs a secret variable, add "
            "--pass-env NAME. Then add --retry."
        )
    return "\n".join(lines)
