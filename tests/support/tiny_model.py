"""A one-layer Llama with random weights and a token for each byte.

It says nothing sensible, but llama.cpp runs it in milliseconds and it needs no download.
"""

import json
from pathlib import Path

import ml_dtypes
import numpy as np
from tokenizers.pre_tokenizers import ByteLevel

from evaluator.assistants.embedded.conversion import convert_to_gguf

CONTEXT = 4096
WIDTH = 64
_SPECIAL = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")
_TOKENS = (*_SPECIAL, *sorted(ByteLevel.alphabet()), "th")
_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message['role'] }}\n"
    "{{ message['content'] }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def weights(seed: int = 0) -> dict[str, np.ndarray]:
    random = np.random.default_rng(seed)
    layer = "model.layers.0"
    matrices = [f"{layer}.self_attn.{name}_proj" for name in "qkvo"]
    matrices += [f"{layer}.mlp.{name}_proj" for name in ("gate", "up", "down")]
    norms = ("model.norm", f"{layer}.input_layernorm", f"{layer}.post_attention_layernorm")
    tensors = {name: random.normal(0, 0.2, (WIDTH, WIDTH)) for name in matrices}
    tensors |= {name: np.ones(WIDTH) for name in norms}
    tensors["model.embed_tokens"] = random.normal(0, 0.1, (len(_TOKENS), WIDTH))
    # Only printable ASCII is likely, so that free text is valid UTF-8 and does not end early.
    unlikely = [not (token.isascii() and len(token) == 1) for token in _TOKENS]
    tensors["model.embed_tokens"][unlikely] *= 0.01
    return {f"{name}.weight": value.astype(ml_dtypes.bfloat16) for name, value in tensors.items()}


def checkpoint_files(seed: int = 0) -> dict[str, bytes]:
    config = {
        "vocab_size": len(_TOKENS),
        "max_position_embeddings": CONTEXT,
        "hidden_size": WIDTH,
        "intermediate_size": WIDTH,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
        "num_key_value_heads": 2,
        "rms_norm_eps": 1e-5,
        "rope_theta": 10000,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    tokenizer = {
        "model": {"vocab": {token: at for at, token in enumerate(_TOKENS)}, "merges": ["t h"]},
        "added_tokens": [{"content": token, "special": True} for token in _SPECIAL],
    }
    return {
        "config.json": json.dumps(config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": json.dumps({"chat_template": _TEMPLATE}).encode(),
        "model.safetensors": _safetensors(weights(seed)),
    }


def write_tiny_model(folder: Path, seed: int = 0) -> Path:
    for name, content in checkpoint_files(seed).items():
        (folder / name).write_bytes(content)
    convert_to_gguf(folder, folder / "tiny.gguf", "tiny")
    return folder / "tiny.gguf"


def _safetensors(tensors: dict[str, np.ndarray]) -> bytes:
    index, data = {"__metadata__": {"format": "pt"}}, b""
    for name, tensor in tensors.items():
        offsets = [len(data), len(data) + tensor.nbytes]
        index[name] = {"dtype": "BF16", "shape": tensor.shape, "data_offsets": offsets}
        data += tensor.tobytes()
    header = json.dumps(index).encode()
    return len(header).to_bytes(8, "little") + header + data
