"""The same requests through inspect-ai, with no scorer.

Arguments: PROMPTS MODEL URL REPEATS AT_ONCE.
"""

import json
import sys
from pathlib import Path


def evaluate(prompts: list[dict], model: str, url: str, repeats: int, at_once: int) -> None:
    import inspect_ai
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ChatMessageSystem, ChatMessageUser, ResponseSchema

    kinds = {"system": ChatMessageSystem, "user": ChatMessageUser}
    samples = [
        Sample(
            [kinds[message["role"]](content=message["content"]) for message in prompt["messages"]]
        )
        for prompt in prompts
    ]
    [log] = inspect_ai.eval(
        inspect_ai.Task(samples, epochs=repeats),
        model=f"openai-api/{model}",
        model_base_url=url,
        response_schema=ResponseSchema(
            name="answer", json_schema=prompts[0]["schema"], strict=True
        ),
        max_connections=at_once,
        display="none",
        log_dir="inspect-logs",
    )
    if log.status != "success":
        raise SystemExit(str(log.error))


if __name__ == "__main__":
    path, model, url, repeats, at_once = sys.argv[1:]
    evaluate(json.loads(Path(path).read_text()), model, url, int(repeats), int(at_once))
