"""Where a sweep's requests and verification runs take place. This machine is the default."""

import os

from evaluator.assistants.base import Assistant
from evaluator.assistants.embedded.model_files import is_embedded
from evaluator.assistants.factory import create_assistant
from evaluator.assistants.threads import in_daemon_thread
from evaluator.crashes.sample import Sample
from evaluator.depth.running import run_step
from evaluator.setups.setup import Setup


class Workplace:
    concurrency = 8
    """Requests in flight, unless the user says otherwise."""
    cores = os.cpu_count() or 1

    async def open(self) -> None:
        """Get ready for work."""

    async def close(self) -> None:
        """Let go of whatever `open` took."""

    def assistant(self, setup: Setup, schema_mode: str | None) -> Assistant:
        return create_assistant(setup, schema_mode)

    def takes_every_core(self, setup: Setup) -> bool:
        return is_embedded(setup.model)

    async def run_step(self, sample: Sample, step: str, location: str | None) -> str:
        return await in_daemon_thread(lambda: run_step(sample, step, location))
