"""The baseline: ask through litellm, and store nothing.

Arguments: PROMPTS MODEL URL REPEATS AT_ONCE.
"""

import asyncio
import json
import os
import sys
from pathlib import Path


async def ask_all(prompts: list[dict], model: str, url: str, repeats: int, at_once: int) -> None:
    import litellm

    slots = asyncio.Semaphore(at_once)

    async def ask(prompt: dict) -> None:
        schema = {"name": "answer", "schema": prompt["schema"], "strict": True}
        async with slots:
            await litellm.acompletion(
                model=model,
                api_base=url,
                messages=prompt["messages"],
                response_format={"type": "json_schema", "json_schema": schema},
            )

    await asyncio.gather(*(ask(prompt) for prompt in prompts for _ in range(repeats)))


if __name__ == "__main__":
    os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_OFFLINE_MODE": "true"}
    path, model, url, repeats, at_once = sys.argv[1:]
    asyncio.run(ask_all(json.loads(Path(path).read_text()), model, url, int(repeats), int(at_once)))
