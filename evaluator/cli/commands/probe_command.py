"""`driftgate probe`."""

import asyncio
from dataclasses import asdict

from evaluator.cli.declaring import from_signature
from evaluator.cli.options import AsJson, Setups
from evaluator.cli.output import print_json, print_text
from evaluator.sampler.probe import Enforcement, Finding, probe_setup


@from_signature
def command(setup_choice: Setups, as_json: AsJson) -> int:
    """Sends three small requests per setup, whose prompt asks for something that the schema
    forbids, and says "enforced", "not enforced" or "cannot tell". "Not enforced" gives status 1.
    """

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
