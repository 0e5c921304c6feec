"""`driftgate harvest`."""

import os
import shlex
from pathlib import Path
from typing import Annotated

import click

from evaluator.cli.declaring import Argument, Option, from_signature, repeatable, switch
from evaluator.cli.options import (
    COUNT,
    COUNT_OR_ZERO,
    EXISTING_FOLDER,
    POSITIVE,
    AsJson,
    NoRedact,
    output_file,
)
from evaluator.cli.output import print_result
from evaluator.code.history import Repository
from evaluator.common.errors import StoppedError
from evaluator.harvest.harvesting import Harvest, harvest
from evaluator.harvest.trial import REASONS, Settings
from evaluator.reporting.progress import ProgressDisplay, duration
from evaluator.reporting.words import counted
from evaluator.sampler.interrupts import interruptible
from evaluator.sampler.options import Progress

_MAX_JOBS = 4


@from_signature
def command(
    repo: Annotated[Path, Argument(EXISTING_FOLDER)],
    test: Annotated[
        str,
        Option(
            "COMMAND",
            "A shell command that fails when a test does. {tests} becomes a commit's test files.",
            required=True,
        ),
    ],
    out: Annotated[
        Path, output_file("The .jsonl file to write. Give the same file to resume.", required=True)
    ],
    limit: Annotated[int | None, Option("K", "Stop when the file holds K samples.", COUNT)],
    since: Annotated[str | None, Option("REV", "Try only the commits after this one.")],
    timeout: Annotated[
        float,
        Option("SECONDS", "The time limit of one test run. Default: 120.", POSITIVE, default=120),
    ],
    jobs: Annotated[
        int | None, Option("J", "Commits tried at once. Default: one per core, up to 4.", COUNT)
    ],
    reruns: Annotated[
        int,
        Option(
            "K",
            "Further runs on each side of a fix, to find flaky tests. Default: 1.",
            COUNT_OR_ZERO,
            default=1,
        ),
    ],
    max_locations: Annotated[
        int, Option("K", "Drop a fix that changes more functions. Default: 3.", COUNT, default=3)
    ],
    pass_env: Annotated[
        tuple[str, ...],
        repeatable("NAME", "A secret variable that the tests need. Others are withheld."),
    ],
    retry: Annotated[bool, switch("Try the commits that were dropped again.")],
    no_redact: NoRedact,
    as_json: AsJson,
) -> None:
    """A commit is kept if its tests fail on its parent and pass on it. This runs the repository's
    code, in temporary trees but with no sandbox.
    """
    if out.suffix.lower() != ".jsonl":
        raise click.UsageError(f"samples are written as JSON Lines: name a .jsonl file, not {out}")
    if not test.strip():
        raise click.UsageError("--test needs a command, such as 'pytest {tests}'")
    if not all(name in os.environ for name in pass_env):
        # A secret that was given in place of its name must not be printed.
        raise click.UsageError("--pass-env takes the name of a variable that is set, and no value")
    settings = Settings(
        command=test,
        timeout_s=timeout,
        reruns=reruns,
        max_locations=max_locations,
        passed_variables=pass_env,
        redact=not no_redact,
    )
    with interruptible(), ProgressDisplay() as display:
        result = harvest(
            Repository(repo),
            out,
            settings,
            since=since,
            limit=limit,
            jobs=jobs or min(os.cpu_count() or 1, _MAX_JOBS),
            retry=retry,
            on_progress=lambda done, total: display(Progress("Commits tried", done, total, 0)),
        )
    document = vars(result) | {"tried": result.tried, "out": str(out)}
    print_result(as_json, document, _summary(result, repo, out))
    if result.interrupted:
        again = [word for word in click.get_current_context().obj if word != "--retry"]
        raise StoppedError(f"interrupted. Resume with: {shlex.join(['driftgate', *again])}")


def _summary(result: Harvest, repo: Path, out: Path) -> str:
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
    if result.shallow:
        lines.append(
            "The repository is a shallow clone, so its older commits cannot be tried. "
            "Fetch them with: git fetch --unshallow"
        )
    if result.kept:
        arguments = shlex.join([str(out), "--repo", str(repo)])
        lines.append(f"Next: driftgate sweep {arguments} --model MODEL")
    elif result.dropped:
        lines.append(
            "Check that the command passes in a fresh clone, and that it builds and runs that "
            "clone's code rather than an installed copy. If it needs a secret variable, add "
            "--pass-env NAME. Then add --retry."
        )
    return "\n".join(lines)
