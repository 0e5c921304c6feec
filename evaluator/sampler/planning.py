"""Everything that is checked and stored before a sweep's first request."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from itertools import count, product

from evaluator.assistants.checkout_choice import with_checkouts
from evaluator.assistants.kinds import (
    create_assistant,
    instructions_digest,
    is_agent,
    kind_of,
    require_batches,
    warn_of_retirement,
)
from evaluator.assistants.naming import has_generated_name, name_setups
from evaluator.assistants.own import shapes_prompt
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample
from evaluator.depth.rubric import check_rubric
from evaluator.depth.running import require_sandbox
from evaluator.sampler.budget import require_price
from evaluator.sampler.options import SweepOptions
from evaluator.setups.setup import Example, Setup
from evaluator.store.activity import charge, drop_setup, update_state
from evaluator.store.database import Database
from evaluator.store.plan import has_begun, plan_sweep
from evaluator.store.sweeps import StoredSetup, sweep_named, sweep_setups

logger = logging.getLogger(__name__)


def check_sweep(samples: Sequence[Sample], setups: Sequence[Setup], options: SweepOptions) -> None:
    """Refuse whatever can be known to be wrong without a request or a database."""
    if not samples:
        raise InputError("there is no sample to ask about")
    pictured = next((sample for sample in samples if sample.screenshots), None)
    for setup in setups:
        instructions_digest(setup)  # It refuses a wrong prompt.
        if options.batch:
            require_batches(setup)
        for asked in setup.with_judge:
            create_assistant(asked)  # It refuses a wrong model or parameter.
            if options.max_cost is not None:
                require_price(asked)
        if pictured:
            create_assistant(setup).require_images(f"the sample {pictured.id}")
        gets_sample = kind_of(setup.model).makes_own_requests and not is_agent(setup.model)
        # The free-text arm has its effect anyway, since it has the replies read as prose.
        rewords = shapes_prompt(setup) and (setup.template or setup.arm != "free-text")
        if gets_sample and (rewords or options.examples):
            logger.warning(
                "%s: its arm, prompt or examples reach the assistant only as `messages` in its "
                "input. Unless it uses them, they change nothing.",
                setup.name,
            )
    for model in sorted({asked.model for setup in setups for asked in setup.with_judge}):
        warn_of_retirement(model)
    for template, sample in product({setup.template or "" for setup in setups}, samples):
        if sample.rubric:
            check_rubric(sample, template)
    if options.run_checks and not options.cluster:
        require_sandbox()


def plan(
    database: Database, samples: Sequence[Sample], setups: Sequence[Setup], options: SweepOptions
) -> list[StoredSetup]:
    """Start or extend the sweep. The setups come back with their headers, which are not stored."""
    with database.transaction():
        before = sweep_named(database, options.name)
        existing = sweep_setups(database, before) if before else []
        # A mistyped model would otherwise leave the sweep incomplete for ever.
        mistakes = [
            stored
            for stored in existing
            if stored.state.get("misconfigured") and not has_begun(database, stored)
        ]
        dropped = [drop_setup(database, stored) for stored in mistakes]
        existing = [stored for stored in existing if stored not in mistakes]
        planned = _plan(database, samples, setups, options, existing)
        for spent in dropped:
            charge(database, planned[0], **asdict(spent))
    for name in {stored.name for stored in mistakes} - {stored.name for stored in planned}:
        logger.info("%s never answered and is not named now, so it leaves the sweep.", name)
    return planned


def _plan(
    database: Database,
    samples: Sequence[Sample],
    setups: Sequence[Setup],
    options: SweepOptions,
    existing: Sequence[StoredSetup],
) -> list[StoredSetup]:
    if options.examples:
        setups = [_with_examples(setup, options.examples, existing) for setup in setups]
    setups = _with_stored_names(setups, [stored.setup for stored in existing])
    asked = {stored.name: stored for stored in existing if has_begun(database, stored)}
    setups = [_with_earlier_judge(setup, asked.get(setup.name)) for setup in setups]
    begun = {name: stored.setup for name, stored in asked.items()}
    setups = [with_checkouts(setup, bool(options.repo), begun.get(setup.name)) for setup in setups]
    sweep = plan_sweep(
        database,
        options.name,
        samples,
        setups,
        options.repeats,
        instructions={setup.name: instructions_digest(setup) for setup in setups},
        series=options.series,
        cutoffs=options.cutoffs,
        settings={"max_cost": options.max_cost, "max_requests": options.max_requests}
        | ({"batch": True} if options.batch else {}),
    )
    rows = {stored.name: stored for stored in sweep_setups(database, sweep)}
    for setup in setups:
        update_state(database, rows[setup.name], {"foreign": None})
    return [replace(rows[setup.name], setup=setup) for setup in setups]


def _with_examples(
    setup: Setup, examples: tuple[Example, ...], existing: Sequence[StoredSetup]
) -> Setup:
    """A stored setup keeps its examples, since newer ones would change its prompt halfway."""
    name = f"{setup.name} examples"
    for earlier in (stored.setup for stored in existing if stored.setup.examples):
        kept = setup.model_copy(update={"name": name, "examples": earlier.examples})
        if kept.identity() == earlier.identity():
            return kept
    return setup.model_copy(update={"name": name, "examples": examples})


def _variant(setup: Setup) -> object:
    """A setup that differs in these is a new setup. Any other difference changes a stored one."""
    return setup.model, setup.arm, setup.temperature, bool(setup.examples)


def _with_stored_names(setups: Sequence[Setup], existing: Sequence[Setup]) -> list[Setup]:
    """A generated name depends on the other setups, so match stored setups by their settings."""
    if not existing:
        return list(setups)
    own_names = {setup.name for setup in setups if not has_generated_name(setup)}
    free = [
        setup for setup in existing if setup.name not in own_names and has_generated_name(setup)
    ]
    names = {place: setup.name for place, setup in enumerate(setups) if setup.name in own_names}
    for key in (Setup.identity, _variant):
        for place, setup in enumerate(setups):
            match = next((other for other in free if key(other) == key(setup)), None)
            if match and place not in names:
                names[place] = match.name
                free.remove(match)
    taken = {setup.name for setup in existing} | own_names
    for place, setup in enumerate(setups):
        if place not in names:
            unnamed = setup.model_copy(update={"name": setup.model})
            name = name_setups([unnamed], [*setups, *existing])[0].name
            candidates = (f"{name} #{number}" if number > 1 else name for number in count(1))
            names[place] = next(candidate for candidate in candidates if candidate not in taken)
            taken.add(names[place])
    return [setup.model_copy(update={"name": names[place]}) for place, setup in enumerate(setups)]


def _with_earlier_judge(setup: Setup, earlier: StoredSetup | None) -> Setup:
    """Keep a stored setup's judge, or only some of its answers would be judged."""
    if setup.judge or earlier is None or (judge := earlier.setup.judge) is None:
        return setup
    if earlier.state.get("foreign"):
        raise InputError(
            f"{setup.name} came in a bundle, with the judge {judge.model!r}. If you trust that, "
            "name it with --judge"
        )
    logger.info("%s keeps its judge, %s.", setup.name, judge.model)
    return setup.model_copy(update={"judge": judge})
