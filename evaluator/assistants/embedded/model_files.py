"""Finds the GGUF file that a model's name stands for, fetching it the first time."""

import logging
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from evaluator.common.digest import digest
from evaluator.common.errors import InputError, StoppedError
from evaluator.common.files import replacing
from evaluator.common.folders import cache_folder

logger = logging.getLogger(__name__)

BUILT_IN = {
    "SmolLM2-360M-Instruct": "a10cc1512eabd3dde888204e902eca88bddb4951",
    "SmolLM2-135M-Instruct": "12fd25f77366fa6b3b4b768ec3050bf629380bac",
    "SmolLM2-1.7B-Instruct": "31b70e2e869a7173562077fd711b654946d38674",
}
"""Each model's pinned revision. A policy is bound to the name, so new weights need a new name."""
_PUBLISHER = "HuggingFaceTB"
_CHECKPOINT_FILES = ("config.json", "tokenizer_config.json", "tokenizer.json", "model.safetensors")
_HUB_PREFIX = re.compile(
    r"hf:(?://)?|(?:https://)?(?:hf|huggingface)\.co/|(?=\w[\w.-]*/[\w.-]+-GGUF(?::\w+)?$)"
)
# A server may call its model by the name of its file.
_SERVED = re.compile(r"(?:openai|openai_like|hosted_vllm|llamafile|lm_studio|ollama|ollama_chat)/")
_FIRST_PART = r"-00001-of-(\d{5})"
_HUB_REFERENCE = re.compile(
    r"(?P<repository>\w[\w.-]*/\w[\w.-]*)"
    r"(?::(?P<quantisation>\w+)"
    r"|/(?:(?:resolve|blob)/(?P<revision>[\w.-]+)/)?(?P<file>[^?]+\.(?i:gguf))(?:\?.*)?)?"
)


class ModelFile(ABC):
    trained_context: int | None = None
    """Known without loading the model only for the built-in ones."""

    @abstractmethod
    def fetch(self) -> Path:
        """The local file. It is downloaded only if it is missing."""


@dataclass(frozen=True)
class OwnFile(ModelFile):
    path: Path

    def fetch(self) -> Path:
        return self.path


@dataclass(frozen=True)
class BuiltInModel(ModelFile):
    name: str
    trained_context = 8192

    def fetch(self) -> Path:
        from filelock import FileLock

        target = cache_folder() / "models" / f"{self.name}-Q8_0.gguf"
        if not target.is_file():
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(target.with_suffix(".lock")):
                if not target.is_file():
                    self._download_and_convert(target)
        return target

    def _download_and_convert(self, target: Path) -> None:
        from huggingface_hub import hf_hub_download

        from evaluator.assistants.embedded.conversion import convert_to_gguf

        repository = f"{_PUBLISHER}/{self.name}"
        logger.info("Downloading %s and converting it into %s, once.", repository, target.parent)
        with _hub_errors(repository):
            files = [
                Path(hf_hub_download(repository, name, revision=BUILT_IN[self.name]))
                for name in _CHECKPOINT_FILES
            ]
        with replacing(target) as draft:
            convert_to_gguf(files[0].parent, draft, self.name)


@dataclass(frozen=True)
class HubFile(ModelFile):
    repository: str
    revision: str | None
    file: str | None
    quantisation: str | None

    def fetch(self) -> Path:
        from huggingface_hub import hf_hub_download

        if cached := self._cached():
            return cached
        with _hub_errors(self.repository):
            file = self.file or self._choose_file()
            logger.info("Downloading %s from %s, once.", file, self.repository)
            path, *_ = [
                Path(hf_hub_download(self.repository, part, revision=self.revision))
                for part in _parts(file)
            ]
        self._path_record.parent.mkdir(parents=True, exist_ok=True)
        self._path_record.write_text(str(path), encoding="utf-8")
        return path

    @property
    def _path_record(self) -> Path:
        """Records where the model was downloaded, so that the hub is asked only once."""
        name = digest(self.repository, self.revision, self.file, self.quantisation)
        return cache_folder() / "models" / f"{name}.path"

    def _cached(self) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        found: object = None
        if self._path_record.is_file():
            found = self._path_record.read_text(encoding="utf-8")
        elif self.file and _parts(self.file) == [self.file]:
            found = try_to_load_from_cache(self.repository, self.file, revision=self.revision)
        return Path(found) if isinstance(found, str) and Path(found).is_file() else None

    def _choose_file(self) -> str:
        from huggingface_hub import HfApi

        files = HfApi().list_repo_files(self.repository)
        models = [file for file in files if file.lower().endswith(".gguf") and "mmproj" not in file]
        ending = rf"(?i)(?:^|[-_./]){self.quantisation}(?:{_FIRST_PART})?\.gguf$"
        matches = [file for file in models if not self.quantisation or re.search(ending, file)]
        if len(matches) == 1:
            return matches[0]
        if not models:
            raise InputError(f"{self.repository} holds no GGUF file")
        raise InputError(
            f"name one file of {self.repository}, as hf:{self.repository}/FILE: {', '.join(models)}"
        )


def names_model_file(model: str) -> bool:
    if _SERVED.match(model):
        return False
    return bool(
        model.startswith("local/") or _HUB_PREFIX.match(model) or model.lower().endswith(".gguf")
    )


def find_model_file(model: str) -> ModelFile:
    """Check a name as far as can be done without the network."""
    if prefix := _HUB_PREFIX.match(model):
        if reference := _HUB_REFERENCE.fullmatch(model, prefix.end()):
            return HubFile(**reference.groupdict())
        raise InputError(
            f"{model}: write hf:OWNER/REPOSITORY/FILE.gguf or hf:OWNER/REPOSITORY:Q8_0"
        )
    if model.lower().endswith(".gguf"):
        return OwnFile(_checked_gguf(Path(model).expanduser()))
    if (name := model.removeprefix("local/")) in BUILT_IN:
        return BuiltInModel(name)
    known = ", ".join(f"local/{name}" for name in BUILT_IN)
    raise InputError(f"unknown embedded model {model}; choose {known}, or give a GGUF file")


def model_version(path: Path) -> str:
    """The file's name and a digest of its end, since a file can be replaced under its name."""
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 2**20))
        return f"{path.name}@{digest(size, file.read().hex())[:12]}"


def _parts(file: str) -> list[str]:
    """A large model is split into several files, and named by the first."""
    if not (found := re.search(rf"{_FIRST_PART}\.gguf$", file)):
        return [file]
    stem, total = file[: found.start()], found[1]
    return [f"{stem}-{part:05}-of-{total}.gguf" for part in range(1, int(total) + 1)]


def _checked_gguf(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"{path}: no such model file (for one on Hugging Face, write hf:{path})")
    with path.open("rb") as file:
        if file.read(4) != b"GGUF":
            raise InputError(f"{path}: not a GGUF file")
    return path.absolute()


@contextmanager
def _hub_errors(repository: str) -> Iterator[None]:
    from huggingface_hub import errors

    wrong_name = (
        errors.RepositoryNotFoundError,
        errors.RevisionNotFoundError,
        errors.RemoteEntryNotFoundError,
        errors.HFValidationError,
    )
    try:
        yield
    except InputError:
        raise
    except wrong_name as error:
        raise InputError(
            f"Hugging Face has no such model or file at {repository}: "
            "check the name, and set HF_TOKEN if it is private or gated"
        ) from error
    except Exception as error:
        # The hub's client lets through the errors of whichever HTTP library it uses.
        reason = str(error).strip().partition("\n")[0] or type(error).__name__
        raise StoppedError(f"cannot download {repository}: {reason}") from error
