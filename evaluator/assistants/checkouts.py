"""Gives each request of the user's own assistant a checkout, and reads its patch."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, fields, replace
from pathlib import Path

from evaluator.assistants.base import AskError, Failure, Reply
from evaluator.code.trees import Revision, Tree, fresh_checkout
from evaluator.common.errors import InputError
from evaluator.crashes.sample import Sample
from evaluator.prompts.prompt import Prompt
from evaluator.setups.setup import Setup

_log = logging.getLogger(__name__)
_MOST_PATCH_CHARACTERS = 4_000_000


@dataclass(frozen=True, slots=True, kw_only=True)
class CheckoutPrompt(Prompt):
    """A prompt that is answered in a checkout. Its own fields are never stored or shown."""

    revision: Revision
    caller_dir: Path


def in_checkout(prompt: Prompt, sample: Sample, setup: Setup, repo: Path | None) -> Prompt:
    """The prompt to send, which says what to check out if the setup takes checkouts."""
    if not (setup.checkout and repo):
        return prompt
    values = {field.name: getattr(prompt, field.name) for field in fields(Prompt)}
    return CheckoutPrompt(**values, revision=Revision.of(repo, sample), caller_dir=Path.cwd())


async def reply_in_checkout(revision: Revision, ask: Callable[[Tree], Awaitable[Reply]]) -> Reply:
    """Ask in a fresh checkout. What was changed there becomes the reply's patch."""
    # One thread does each step in turn, so a checkout is removed even if cancelled half made.
    thread, checkout = ThreadPoolExecutor(1), ExitStack()
    try:
        tree = await asyncio.wrap_future(thread.submit(_make, revision, checkout))
        reply = await ask(tree)
        patch = await asyncio.wrap_future(thread.submit(_patch, tree))
        # The checkout's own path differs in every answer, and is gone once the user reads it.
        return replace(reply, text=reply.text.replace(f"{tree.root}/", ""), patch=patch)
    finally:
        try:
            removal = thread.submit(checkout.close)
        except RuntimeError:  # The interpreter is exiting, and has ended the thread.
            checkout.close()
        else:
            thread.shutdown(wait=False)
            await asyncio.shield(asyncio.wrap_future(removal))


def _make(revision: Revision, checkout: ExitStack) -> Tree:
    try:
        return checkout.enter_context(fresh_checkout(revision))
    except InputError as error:
        failure = Failure.BAD_SAMPLE if revision.commit else Failure.BAD_SETUP
        raise AskError(f"no checkout can be made: {error}", failure) from None
    except OSError as error:
        raise AskError(f"no checkout can be made: {error}", Failure.BAD_SETUP) from None


def _patch(tree: Tree) -> str | None:
    """The reply is paid for, so it is kept even if its patch cannot be."""
    try:
        patch = tree.changes()
    except (InputError, OSError) as error:
        _log.warning("An answer has no patch, as its checkout cannot be read: %s", error)
        return None
    if patch and len(patch) > _MOST_PATCH_CHARACTERS:
        _log.warning("An answer has no patch, as its changes take %d MB.", len(patch) // 10**6)
        return None
    return patch
