"""Deletes a batch's files from the provider's account, since they hold traces and source code.

A file is listed in its setup's state when its batch is closed, and leaves the list once it is
deleted. So a run that is killed in between leaves the deletion to the next.
"""

import asyncio
import logging
from collections.abc import Iterable

from evaluator.assistants.base import AskError, Failure
from evaluator.assistants.batch_apis import BatchApi
from evaluator.assistants.batched import BatchedAssistant
from evaluator.assistants.retry import RetryPolicy
from evaluator.common.errors import DriftgateError
from evaluator.store.activity import update_state
from evaluator.store.batches import Batch, pending_batches
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup, setup_named

logger = logging.getLogger(__name__)

_PATIENCE_S = 5.0
_ATTEMPTS = 3
_UNANSWERED = "upload:"
"""Before a batch's token, it stands for an upload whose file's id never came back."""


def discard_files(
    database: Database, stored: StoredSetup, batch: Batch, results: Iterable[str] = ()
) -> None:
    """List the batch's files for deletion. Call it in the transaction that removes the batch."""
    if batch.upload_id or not batch.sent_at:
        files = [batch.upload_id or _UNANSWERED + batch.token, *results]
        update_state(database, stored, {"batch_files": dict.fromkeys(files, "due")})


async def delete_discarded(
    database: Database, stored: StoredSetup, assistant: BatchedAssistant, *, retry: bool
) -> None:
    """With `retry`, also those that could not be deleted before. A failure stops no sweep."""
    listed = setup_named(database, stored.sweep, stored.name).state.get("batch_files", {})
    for file in [file for file, state in listed.items() if retry or state == "due"]:
        try:
            await _delete_patiently(assistant.api, file)
        except DriftgateError as error:
            logger.warning(
                "%s: the batch file %s could not be deleted at the provider (%s). Delete it "
                "there, or run the sweep again with --name %s.",
                *(stored.name, _described(file), error, stored.sweep.name),
            )
            update_state(database, stored, {"batch_files": {file: "failed"}})
        else:
            update_state(database, stored, {"batch_files": {file: None}})


async def delete_all_files(database: Database, stored: StoredSetup) -> None:
    """For a setup that is being deleted, whose pending batches nobody will collect."""
    pending = pending_batches(database, stored)
    files = list(stored.state.get("batch_files", ()))
    files += [batch.upload_id for batch in pending if batch.upload_id]
    files += [_UNANSWERED + batch.token for batch in pending if not batch.sent_at]
    if not files or stored.state.get("foreign"):
        return
    try:
        if stored.setup.api_key_env:
            # A database may come from someone else, so it may not choose a secret to send.
            raise AskError("its key is named only in the database", Failure.BAD_SETUP)
        api = BatchedAssistant(stored.setup).api
        for batch in pending:
            if batch.upload_id and batch.provider_id:
                files += (await api.standing(batch.provider_id)).files
        while files:
            await _delete_patiently(api, files[0])
            del files[0]
    except DriftgateError as error:
        logger.warning(
            "%s: these batch files could not be deleted at the provider (%s), so delete them "
            "there: %s.",
            *(stored.name, error, ", ".join(map(_described, files))),
        )


def _described(file: str) -> str:
    token = file.removeprefix(_UNANSWERED)
    return file if token == file else f"driftgate-{token}.jsonl"


async def _delete_patiently(api: BatchApi, file: str) -> None:
    policy = RetryPolicy(_PATIENCE_S)
    for attempt in range(1, _ATTEMPTS + 1):
        try:
            await _delete(api, file)
            return
        except AskError as error:
            if attempt == _ATTEMPTS:
                raise
            await asyncio.sleep(policy.wait_after(error, attempt))


async def _delete(api: BatchApi, file: str) -> None:
    token = file.removeprefix(_UNANSWERED)
    for file_id in [file] if token == file else await api.find_uploads(token):
        await api.delete_file(file_id)
