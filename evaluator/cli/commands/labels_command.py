"""`driftgate labels`."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import click

from evaluator.asking.ledger import Caps
from evaluator.calibration.bugs import load_bugs
from evaluator.calibration.draws import load_drawn_bugs, new_draw, store_draw, stored_draw
from evaluator.calibration.labellers import labeller_agreement
from evaluator.cli.commands.calibrate_command import CLAIMS, SetupName
from evaluator.cli.declaring import Argument, Group, Option, from_signature, switch
from evaluator.cli.options import (
    COUNT,
    COUNT_OR_ZERO,
    EXISTING_FILE,
    FILE,
    MAX_REQUEST_COST,
    NOT_NEGATIVE,
    POSITIVE,
    AsJson,
    Db,
    Force,
    LatestSweep,
    folder,
    output_file,
)
from evaluator.cli.output import print_result
from evaluator.common.errors import InputError
from evaluator.exchange.label_import import check_sheet_replaceable, import_labels
from evaluator.exchange.label_sheets import (
    export_labels,
    representative_hypotheses,
    write_sheet,
)
from evaluator.gate.score import Claim
from evaluator.reporting.labels_text import draw_text, labellers_text, suggestions_text
from evaluator.reporting.words import counted
from evaluator.results.cache import agreements
from evaluator.sampler.setup_choice import SetupChoice
from evaluator.sampler.suggesting import suggest_verdicts
from evaluator.setups.setup import Setup
from evaluator.store.database import Database, open_database
from evaluator.store.decisions import decision_counts
from evaluator.store.labels import default_author
from evaluator.store.sweeps import StoredSetup, find_sweep, setup_named, sweep_setups


@from_signature
def export(
    file: Annotated[Path, Argument(FILE)],
    blank: Annotated[
        bool, switch("An empty row for every crash, for an independent second opinion.")
    ],
    force: Force,
    db: Db,
    as_json: AsJson,
) -> None:
    """Write the labels and outcomes as CSV, with an empty row for each unlabelled crash."""
    _require_csv(file)
    with open_database(db) as database:
        counts = export_labels(database, file, blank=blank, force=force)
        done = (
            f"Wrote {counted(counts.labels, 'label')}, {counted(counts.outcomes, 'outcome')} and "
            f"{counted(counts.unlabelled, 'row')} to fill in to {file}."
        )
        if not counts.unlabelled and any(decision_counts(database)):
            done += " To label live crashes, first choose them with `driftgate draw`."
        _show(database, asdict(counts), done, as_json)


@from_signature
def import_(
    file: Annotated[Path, Argument(EXISTING_FILE)],
    author: Annotated[
        str | None, Option("NAME", "For rows that name no author. Default: your user name.")
    ],
    repo: Annotated[
        Path, folder("The repository of the fix_commit column. Default: this folder.", default=".")
    ],
    db: Db,
    as_json: AsJson,
) -> None:
    """Import a sheet of labels and outcomes. If any row is wrong, nothing is imported."""
    with open_database(db, create=True) as database:
        author = default_author() if author is None else author
        counts = import_labels(database, file, author, repo)
        done = (
            f"Added {counted(counts.labels, 'label')} and {counted(counts.outcomes, 'outcome')}. "
            f"Already held, or older: {counts.already_held:,}. Left empty: {counts.unlabelled:,}."
        )
        _show(database, asdict(counts), done, as_json)


@from_signature
def draw(
    name: LatestSweep,
    out: Annotated[Path, output_file("The label sheet to write, as .csv.", required=True)],
    count: Annotated[int, Option("K", "How many bugs to label. Default: 30.", COUNT, default=30)],
    coverage: Annotated[
        float,
        Option("SHARE", "About how many of the bugs the rule shows. Default: 0.3.", default=0.3),
    ],
    seed: Annotated[int, Option("N", "Another seed gives another draw.", default=0)],
    setup: SetupName,
    claim: Annotated[
        str | None,
        Option(
            None,
            "Fix the rule for this claim alone. Default: whichever you then label.",
            CLAIMS,
        ),
    ],
    force: Force,
    db: Db,
    as_json: AsJson,
) -> None:
    """Draw a few crashes whose labels are enough for a certificate.

    The rule is fixed from the answers of the sweep NAME alone, and the crashes are drawn at random
    from those that it shows. Fill in the sheet, import it, and run `driftgate calibrate`.
    """
    _require_csv(out)
    with open_database(db) as database:
        check_sheet_replaceable(database, out, force=force)
        stored = setup_named(database, find_sweep(database, name), setup)
        bugs, earlier = load_bugs(database, stored), stored_draw(stored)
        drawn = new_draw(bugs, count, coverage, seed, Claim(claim) if claim else None)
        cells = [cell for cell in bugs.cells if cell.cell.crash_key in drawn.crash_keys]
        to_judge = cells if Claim.HYPOTHESIS in drawn.claims else []
        hypotheses = representative_hypotheses(database, stored, to_judge)
        ask_truth = drawn.claims != (Claim.HYPOTHESIS,)
        # If the sheet cannot be written, the earlier draw stays.
        with database.transaction():
            store_draw(database, stored, drawn)
            write_sheet(
                database, out, [cell.cell for cell in cells], hypotheses, ask_truth=ask_truth
            )
        commands = [
            _command("labels", "import", out, db=db),
            _calibrate_command(database, stored, db),
        ]
    document = {
        "drawn": len(cells),
        "shown": drawn.shown,
        "bugs": drawn.bugs,
        "threshold": drawn.rung.threshold,
        "claims": drawn.claims,
        "sample_ids": [cell.cell.sample_id for cell in cells],
        "out": str(out),
    }
    is_another = earlier not in (None, drawn)
    print_result(as_json, document, draw_text(drawn, out, commands, replaces_another=is_another))


def _judge_setup(judge: str, **options: Any) -> Setup:
    [setup] = SetupChoice(models=(judge,), **options).resolve()
    return setup


_JUDGE = Group(
    _judge_setup,
    judge=Option("MODEL", "Named as for `sweep --model`.", required=True),
    api_base=Option("URL", "The judge's endpoint.", flag="--judge-api-base --api-base"),
    api_key_env=Option(
        "NAME", "The variable that holds its key.", flag="--judge-api-key-env --api-key-env"
    ),
    max_tokens=Option("K", "The longest reply.", COUNT),
    timeout=Option("SECONDS", "The time limit of one request.", POSITIVE),
    price_input=Option("USD", "The price of a million prompt tokens.", NOT_NEGATIVE),
    price_output=Option("USD", "The price of a million reply tokens.", NOT_NEGATIVE),
    price_request=Option("USD", "The price of each request.", NOT_NEGATIVE),
    max_request_cost=MAX_REQUEST_COST,
)
_CAPS = Group(
    Caps,
    max_cost=Option("USD", "A cap on what judging this setup costs, across resumes.", NOT_NEGATIVE),
    max_requests=Option("K", "A cap on its requests, across resumes.", COUNT_OR_ZERO),
)


@from_signature
def suggest(
    name: LatestSweep,
    judge: Annotated[Setup, _JUDGE],
    setup: SetupName,
    caps: Annotated[Caps, _CAPS],
    out: Annotated[Path | None, output_file("Also write the verdicts to this sheet, to check.")],
    force: Force,
    db: Db,
    as_json: AsJson,
) -> None:
    """Have a model judge each representative hypothesis against the fix's diff and message.

    After `labels draw`, only the drawn crashes are judged. The verdicts are marked model-labelled,
    and so is any certificate that rests on them. Run it again to resume.

    How often a hosted judge is right has not been measured. Check some of its verdicts: yours
    replace the model's, and the two are compared.
    """
    if out:
        _require_csv(out)
    with open_database(db) as database:
        if out:
            check_sheet_replaceable(database, out, force=force)
        stored = setup_named(database, find_sweep(database, name), setup)
        drawn = stored_draw(stored)
        if drawn and Claim.HYPOTHESIS not in drawn.claims:
            raise InputError(
                f"the labels were drawn for {drawn.claims[0]}, which verdicts cannot certify; draw "
                "again with --claim hypothesis"
            )
        cells = (
            load_drawn_bugs(database, stored, drawn).cells
            if drawn
            else agreements(database, stored)
        )
        hypotheses = representative_hypotheses(database, stored, cells)
        if not hypotheses:
            raise InputError(f"{stored.name} has no finished cell with a hypothesis to judge")
        result = suggest_verdicts(database, stored, hypotheses, judge, caps)
        if out:
            # Someone may have filled in the sheet while the judge was being asked.
            check_sheet_replaceable(database, out, force=force)
            write_sheet(database, out, list(hypotheses), hypotheses, ask_truth=False)
        done = suggestions_text(result)
        if not result.not_asked:
            done += f"\nTo certify: {_calibrate_command(database, stored, db)}"
        _show(database, result.as_json(), done, as_json)
    if result.stopped:
        raise result.stopped


def _require_csv(file: Path) -> None:
    if file.suffix.lower() != ".csv":
        raise click.UsageError(f"labels are written as CSV: name a .csv file, not {file.name}")


def _calibrate_command(database: Database, stored: StoredSetup, db: Path | None) -> str:
    setup = ["--setup", stored.name] if sweep_setups(database, stored.sweep)[1:] else []
    return _command("calibrate", stored.sweep.name, *setup, "--out", "policy.json", db=db)


def _command(*words: object, db: Path | None) -> str:
    return shlex.join(map(str, ["driftgate", *words, *(["--db", db] if db else [])]))


def _show(database: Database, counts: dict[str, Any], done: str, as_json: bool) -> None:
    agreement = labeller_agreement(database)
    print_result(as_json, counts | asdict(agreement), f"{done}\n{labellers_text(agreement)}")


command = click.Group(
    commands={"draw": draw, "suggest": suggest, "export": export, "import": import_}
)
