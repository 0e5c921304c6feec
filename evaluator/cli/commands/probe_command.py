"""`driftgate probe`."""

import click

from evaluator.cli.options import json_option, setup_options
from evaluator.cli.output import print_json, print_text
from evaluator.sampler.setup_choice import SetupChoice


@click.command("probe")
@setup_options
@json_option
def command(setup_choice: SetupChoice, as_json: bool) -> int:
    """Test whether each provider enforces the answer's schema.

    Sends three small requests a setup, whose prompt asks for something that the schema forbids,
    and says "enforced", "not enforced" or "cannot tell". Status 1 when any is not enforced.
    """
    import asyncio
    from dataclasses import asdict

    from evaluator.sampler.probe import Enforcement, Finding, probe_setup

    setups = setup_choice.resolve()

    async def probe_each() -> list[Finding]:
        return [await probe_setup(setup) for setup in setups]

    findings = asyncio.run(probe_each())
    if as_json:
        print_json({"setups": [asdict(finding) for finding in findings]})
    else:
        for finding in findings:
            mode = f" ({finding.schema_mode})" if finding.schema_mode else ""
            print_text(f"{finding.setup}: {finding.verdict}{mode}: {finding.reason}")
    return int(any(finding.verdict is Enforcement.NOT_ENFORCED for finding in findings))
