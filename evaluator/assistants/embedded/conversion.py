"""Turns a SmolLM2 checkpoint into a Q8_0 GGUF file, without torch."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes
import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float32]

_QUANTISATION = gguf.GGMLQuantizationType.Q8_0
_DTYPES = {"BF16": ml_dtypes.bfloat16, "F16": np.float16, "F32": np.float32}


def convert_to_gguf(checkpoint: Path, target: Path, name: str) -> None:
    config = _read_json(checkpoint / "config.json")
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_name(name)
    _add_architecture(writer, config)
    _add_tokenizer(writer, checkpoint, config)
    _add_weights(writer, checkpoint / "model.safetensors", config)
    try:
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def interleave_rotary_halves(weights: Weights, heads: int) -> Weights:
    """Hugging Face rotates a head's first half against its second; llama.cpp rotates neighbours."""
    rows, columns = weights.shape
    halves = weights.reshape(heads, 2, rows // heads // 2, columns)
    return halves.swapaxes(1, 2).reshape(rows, columns)


def _read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, checkpoint: Path, config: dict[str, Any]) -> None:
    tokenizer = _read_json(checkpoint / "tokenizer.json")
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(_read_json(checkpoint / "tokenizer_config.json")["chat_template"])


def _add_weights(writer: gguf.GGUFWriter, path: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in _read_safetensors(path):
        if name.endswith("q_proj.weight"):
            weights = interleave_rotary_halves(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = interleave_rotary_halves(weights, config["num_key_value_heads"])
        gguf_name = f"{names[name.removesuffix('.weight')]}.weight"
        if weights.ndim == 1:
            writer.add_tensor(gguf_name, weights)
        else:
            quantised = gguf.quantize(weights, _QUANTISATION)
            writer.add_tensor(gguf_name, quantised, raw_dtype=_QUANTISATION)


def _read_safetensors(path: Path) -> Iterator[tuple[str, Weights]]:
    """The format is the length of a JSON index, the index, then the tensors' bytes."""
    with path.open("rb") as file:
        index_size = int.from_bytes(file.read(8), "little")
        index = json.loads(file.read(index_size))
        index.pop("__metadata__", None)
        for name, entry in index.items():
            start, end = entry["data_offsets"]
            file.seek(8 + index_size + start)
            stored = np.frombuffer(file.read(end - start), dtype=_DTYPES[entry["dtype"]])
            yield name, stored.astype(np.float32).reshape(entry["shape"])
