"""Names of models, and downloads from a stand-in for the hub on 127.0.0.1."""

import hashlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from huggingface_hub import constants

from evaluator.assistants.embedded import conversion
from evaluator.assistants.embedded.model_files import HubFile, find_model_file
from evaluator.assistants.embedded.runtime import EmbeddedAssistant
from evaluator.assistants.kinds import kind_of
from evaluator.common.errors import InputError, StoppedError
from evaluator.setups.setup import Setup
from tests.support.tiny_model import checkpoint_files

BUILT_IN = "local/SmolLM2-135M-Instruct"
REPOSITORIES = {
    "HuggingFaceTB/SmolLM2-135M-Instruct": checkpoint_files(),
    "acme/tiny-GGUF": {
        "tiny-Q8_0.gguf": b"GGUF eight",
        "tiny.q4_k.gguf": b"GGUF four",
        "tiny-Q4_K_M.gguf": b"GGUF four medium",
        "mmproj-Q8_0.gguf": b"GGUF projector",
        "big/tiny-F16-00001-of-00002.gguf": b"GGUF first",
        "big/tiny-F16-00002-of-00002.gguf": b"GGUF second",
    },
    "acme/single": {"only.gguf": b"GGUF only", "README.md": b"Hello"},
    "acme/none": {"README.md": b"Hello"},
}


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(self.do_HEAD())

    def do_HEAD(self):
        path = urlsplit(self.path).path
        self.server.paths.append(path)
        owner, name, *rest = path.removeprefix("/api/models").strip("/").split("/", 4)
        files = REPOSITORIES.get(f"{owner}/{name}")
        if self.server.forbids:
            return self.reply(403)
        if files is None:
            return self.reply(404, {"X-Error-Code": "RepoNotFound"})
        if rest[0] == "tree":
            listing = [{"type": "file", "path": file, "size": 1, "oid": "0"} for file in files]
            return self.reply(200, body=json.dumps(listing).encode())
        if rest[2] not in files:
            return self.reply(404, {"X-Error-Code": "EntryNotFound"})
        body = files[rest[2]]
        revision = rest[1] if len(rest[1]) == 40 else "a" * 40
        marks = {"X-Repo-Commit": revision, "ETag": hashlib.sha256(body).hexdigest()}
        return self.reply(200, marks, body)

    def reply(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.paths, server.forbids = [], False
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("DRIFTGATE_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for name, value in {
            "ENDPOINT": url,
            "HUGGINGFACE_CO_URL_TEMPLATE": url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "hub"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }.items():
            monkeypatch.setattr(constants, name, value)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("model", "embedded"),
    [
        ("local/anything", True),
        ("models/a.GGUF", True),
        ("hf:acme/tiny", True),
        ("acme/tiny-GGUF:Q8_0", True),
        ("gpt-4o", False),
        ("huggingface/acme/tiny", False),
        ("ollama/hf.co/acme/tiny-GGUF:Q8_0", False),
        ("openai/served.gguf", False),
        ("openai/tiny-GGUF", False),
        ("cmd:./ask --model a.gguf", False),
    ],
)
def test_which_names_are_embedded(model, embedded):
    assert (kind_of(model) is EmbeddedAssistant) is embedded


@pytest.mark.parametrize(
    ("reference", "revision", "file", "quantisation"),
    [
        ("hf:acme/tiny", None, None, None),
        ("hf://acme/tiny/sub/a.gguf", None, "sub/a.gguf", None),
        ("hf.co/acme/tiny:Q4_K_M", None, None, "Q4_K_M"),
        ("https://huggingface.co/acme/tiny/resolve/v1/a.gguf?download=true", "v1", "a.gguf", None),
        ("https://huggingface.co/acme/tiny/blob/main/a.gguf", "main", "a.gguf", None),
    ],
)
def test_forms_of_reference(reference, revision, file, quantisation):
    assert find_model_file(reference) == HubFile("acme/tiny", revision, file, quantisation)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        ("local/SmolLM9", "choose local/SmolLM2-360M-Instruct"),
        ("absent.gguf", "absent.gguf: no such model file"),
        ("page.gguf", "page.gguf: not a GGUF file"),
        ("hf:acme", "write hf:OWNER/REPOSITORY"),
    ],
)
def test_a_wrong_name_is_refused_before_any_request(model, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "page.gguf").write_text("<html>")
    with pytest.raises(InputError, match=message):
        EmbeddedAssistant(Setup(name="x", model=model))


def test_a_built_in_models_budget_needs_no_download(hub):
    assert 7000 < EmbeddedAssistant(Setup(name="x", model=BUILT_IN)).prompt_budget() < 8192
    assert not hub.paths


def test_a_built_in_model_is_converted_once_however_many_want_it(hub, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        (path,) = set(pool.map(lambda name: find_model_file(name).fetch(), [BUILT_IN] * 3))
    assert path.is_relative_to(tmp_path / "cache")
    assert sum(asked.endswith("model.safetensors") for asked in hub.paths) == 2  # HEAD, then GET.
    hub.paths.clear()
    assert EmbeddedAssistant(Setup(name="x", model=BUILT_IN)).count_tokens("the") == 2
    assert not hub.paths


def test_a_built_in_model_is_fetched_at_its_pinned_revision(hub):
    find_model_file(BUILT_IN).fetch()
    revisions = {path.split("/")[4] for path in hub.paths if "/resolve/" in path}
    assert revisions == {"12fd25f77366fa6b3b4b768ec3050bf629380bac"}


def test_an_interrupted_conversion_leaves_no_model_behind(hub, tmp_path, monkeypatch):
    def interrupted(checkpoint, target, name):
        target.write_bytes(b"GGUF, in part")
        raise KeyboardInterrupt

    monkeypatch.setattr(conversion, "convert_to_gguf", interrupted)
    with pytest.raises(KeyboardInterrupt):
        find_model_file(BUILT_IN).fetch()
    assert not list((tmp_path / "cache").rglob("*.gguf"))


@pytest.mark.parametrize(
    ("reference", "content"),
    [
        ("hf:acme/tiny-GGUF/tiny-Q8_0.gguf", b"GGUF eight"),
        ("acme/tiny-GGUF:Q8_0", b"GGUF eight"),
        ("hf:acme/tiny-GGUF:Q4_K", b"GGUF four"),
        ("hf:acme/single", b"GGUF only"),
    ],
)
def test_a_reference_is_fetched_once(hub, reference, content):
    assert find_model_file(reference).fetch().read_bytes() == content
    hub.paths.clear()
    assert find_model_file(reference).fetch().read_bytes() == content
    assert not hub.paths


def test_a_split_model_comes_with_all_its_parts(hub):
    first = find_model_file("hf:acme/tiny-GGUF:F16").fetch()
    assert first.read_bytes() == b"GGUF first"
    assert len(list(first.parent.iterdir())) == 2


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("hf:acme/tiny-GGUF", r"name one file .*tiny-Q8_0\.gguf"),
        ("hf:acme/tiny-GGUF:Q2", "name one file"),
        ("hf:acme/none", "holds no GGUF file"),
        ("hf:acme/absent", "no such model or file at acme/absent"),
        ("hf:acme/single/absent.gguf", "no such model or file"),
    ],
)
def test_a_reference_that_leads_nowhere(hub, reference, message):
    with pytest.raises(InputError, match=message):
        find_model_file(reference).fetch()


def test_a_failed_download_is_one_line_and_can_be_tried_again(hub):
    hub.forbids = True
    with pytest.raises(StoppedError, match=r"^cannot download HuggingFaceTB/[^\n]+$"):
        find_model_file(BUILT_IN).fetch()
    hub.forbids = False
    assert find_model_file(BUILT_IN).fetch().is_file()
