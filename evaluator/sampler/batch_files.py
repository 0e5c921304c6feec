"""Deletes a batch's files from the provider's account, since they hold traces and source code.

A file is listed in its setup's state when its batch is closed, and removed from the list once it
is deleted. If a run is killed in between, the next run deletes the file.
"""

import logging
from collections.abc import Iterable

from evaluator.assistants.base import AskError, Failure
from evaluator.assistants.batch_apis import BatchApi, upload_name
from evaluator.assistants.batched import BatchedAssistant
from evaluator.assistants.retry import RetryPolicy, with_retries
from evaluator.common.errors import DriftgateError
from evaluator.store.activity import update_state
from evaluator.store.batches import Batch, pending_batches
from evaluator.store.database import Database
from evaluator.store.sweeps import StoredSetup, setup_named

logger = logging.getLogger(__name__)

_PATIENCE_S = 5.0
_LOST_UPLOAD = "upload:"
"""This prefix and a batch's token identify an upload whose file id never came back."""


def uploaded_files(batch: Batch) -> list[str]:
    if batch.upload_id:
        return [batch.upload_id]
    return [] if batch.sent_at else [_LOST_UPLOAD + batch.token]


def mark_for_deletion(database: Database, stored: StoredSetup, files: Iterable[str]) -> None:
    """Call this in the transaction that removes the files' batch."""
    if due := dict.fromkeys(files, "due"):
        update_state(database, stored, {"batch_files": due})


async def delete_marked(
    database: Database, stored: StoredSetup, assistant: BatchedAssistant, *, retry: bool
) -> None:
    """With `retry`, also delete the files that failed before. A failure only logs a warning."""
    marked = setup_named(database, stored.sweep, stored.name).state.get("batch_files", {})
    policy = RetryPolicy(_PATIENCE_S)
    for file in [file for file, state in marked.items() if retry or state == "due"]:
        try:
            await _delete(assistant.api, file, policy)
        except DriftgateError as error:
            logger.warning(
                "%s: the batch file %s could not be deleted at the provider (%s). Delete it "
                "there, or run the sweep again with --name %s.",
                *(stored.name, _display_name(file), error, stored.sweep.name),
            )
            update_state(database, stored, {"batch_files": {file: "failed"}})
        else:
            update_state(database, stored, {"batch_files": {file: None}})


async def delete_all_files(database: Database, stored: StoredSetup) -> None:
    """Delete the files of a setup that is being deleted, including its pending batches' files."""
    pending = pending_batches(database, stored)
    files = list(stored.state.get("batch_files", ()))
    files += [file for batch in pending for file in uploaded_files(batch)]
    if not files or stored.state.get("foreign"):
        return
    try:
        if stored.setup.api_key_env:
            # A database may come from someone else, so it may not choose a secret to send.
            raise AskError("its key is named only in the database", Failure.BAD_SETUP)
        api = BatchedAssistant(stored.setup).api
        for batch in pending:
            if batch.upload_id and batch.provider_id:
                files += (await api.status(batch.provider_id)).files
        while files:
            await _delete(api, files[0], RetryPolicy(_PATIENCE_S))
            del files[0]
    except DriftgateError as error:
        logger.warning(
            "%s: these batch files could not be deleted at the provider (%s), so delete them "
            "there: %s.",
            *(stored.name, error, ", ".join(map(_display_name, files))),
        )


def _display_name(file: str) -> str:
    token = file.removeprefix(_LOST_UPLOAD)
    return file if token == file else upload_name(token)


async def _delete(api: BatchApi, file: str, policy: RetryPolicy) -> None:
    async def attempt() -> None:
        token = file.removeprefix(_LOST_UPLOAD)
        for file_id in [file] if token == file else await api.find_uploads(token):
            await api.delete_file(file_id)

    await with_retries(attempt, policy)
