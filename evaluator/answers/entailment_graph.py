"""Turns a DeBERTa-v3 classifier's checkpoint into an 8-bit ONNX graph, without torch.

The architecture is that of He, Liu, Gao and Chen (2021). The graph reads one text of at most
`longest` tokens. Up to 128, the model's distances between tokens are plain differences.
"""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

Weights = NDArray[np.float32]

_WEIGHT_RANGE = 63
"""Seven bits: with eight, the products overflow on processors that lack VNNI."""


def build_graph(config: Path, checkpoint: Path, longest: int) -> bytes:
    """Its inputs are the token `ids`, and the `distances` i - j between the tokens i and j."""
    weights = {
        name.removeprefix("deberta."): tensor for name, tensor in load_file(checkpoint).items()
    }
    return _Graph(json.loads(config.read_bytes()), weights, longest).serialised()


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, config: dict[str, Any], weights: dict[str, Weights], longest: int) -> None:
        self._config, self._weights, self._longest = config, weights, longest
        self._heads = config["num_attention_heads"]
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def serialised(self) -> bytes:
        states, distances = self._embedded(), self._distances()
        for layer in range(self._config["num_hidden_layers"]):
            states = self._layer(states, f"encoder.layer.{layer}", *distances)
        pooled = self._op("Gelu", self._exact(self._op("Gather", states, 0), "pooler.dense"))
        logits = self._exact(pooled, "classifier")
        described = helper.make_tensor_value_info
        inputs = [
            described("ids", TensorProto.INT64, ["n"]),
            described("distances", TensorProto.INT64, ["n", "n"]),
        ]
        outputs = [described(logits, TensorProto.FLOAT, ["labels"])]
        graph = helper.make_graph(self._nodes, "deberta", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", 20), helper.make_opsetid("com.microsoft", 1)]
        return bytes(
            helper.make_model(graph, ir_version=9, opset_imports=opsets).SerializeToString()
        )

    def _op(self, kind: str, *inputs: object, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._constant(value) for value in inputs]
        result = f"value{len(self._nodes)}"
        self._nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def _constant(self, value: object) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.array(value, order="C"), name))
        return name

    def _parameters(self, name: str) -> tuple[Weights, Weights]:
        return self._weights[f"{name}.weight"].T, self._weights[f"{name}.bias"]

    def _exact(self, states: str, name: str) -> str:
        weight, bias = self._parameters(name)
        return self._op("Add", self._op("MatMul", states, weight), bias)

    def _dense(self, states: str, name: str) -> str:
        weight, bias = self._parameters(name)
        scale = np.abs(weight).max(axis=0) / _WEIGHT_RANGE
        inputs = states, np.round(weight / scale).astype(np.int8), scale, "", bias
        return self._op("DynamicQuantizeMatMul", *inputs, domain="com.microsoft")

    def _normalised(self, states: str, name: str) -> str:
        epsilon = self._config["layer_norm_eps"]
        return self._op("LayerNormalization", states, *self._parameters(name), epsilon=epsilon)

    def _embedded(self) -> str:
        """Rows are normalised next, so their scales need not be kept."""
        table = self._weights["embeddings.word_embeddings.weight"]
        table *= 127 / np.abs(table).max(axis=1, keepdims=True).clip(1e-9)
        rows = self._op("Gather", table.round(out=table).astype(np.int8), "ids")
        floats = self._op("Cast", rows, to=TensorProto.FLOAT)
        return self._normalised(floats, "embeddings.LayerNorm")

    def _distances(self) -> tuple[Weights, tuple[str, str], str]:
        """A vector for each distance, their range in this text, and each pair's place in that."""
        middle = self._config["position_buckets"]
        table = self._weights["encoder.rel_embeddings.weight"]
        table = table[middle - self._longest + 1 : middle + self._longest]
        gain, bias = self._parameters("encoder.LayerNorm")
        spread = np.sqrt(table.var(axis=1, keepdims=True) + self._config["layer_norm_eps"])
        vectors = (table - table.mean(axis=1, keepdims=True)) / spread * gain + bias
        size = self._op("Shape", "ids")
        span = self._op("Sub", [self._longest], size), self._op("Add", [self._longest - 1], size)
        places = self._op("Add", "distances", self._op("Sub", size, [1]))
        return vectors, span, self._op("Expand", places, [self._heads, 1, 1])

    def _layer(
        self, states: str, name: str, vectors: Weights, span: tuple[str, str], places: str
    ) -> str:
        attended = self._attention(states, f"{name}.attention.self", vectors, span, places)
        states = self._added(states, attended, f"{name}.attention.output")
        widened = self._op("Gelu", self._dense(states, f"{name}.intermediate.dense"))
        return self._added(states, widened, f"{name}.output")

    def _added(self, states: str, change: str, name: str) -> str:
        total = self._op("Add", states, self._dense(change, f"{name}.dense"))
        return self._normalised(total, f"{name}.LayerNorm")

    def _attention(
        self, states: str, name: str, vectors: Weights, span: tuple[str, str], places: str
    ) -> str:
        """Content attends to content and to distance, and distance to content."""

        def by_head(role: str) -> str:
            projected = self._dense(states, f"{name}.{role}_proj")
            split = self._op("Reshape", projected, [0, self._heads, -1])
            return self._op("Transpose", split, perm=[1, 0, 2])

        def with_distances(content: str, role: str, at: str) -> str:
            weight, bias = self._parameters(f"{name}.{role}_proj")
            every = (vectors @ weight + bias).reshape(len(vectors), self._heads, -1)
            near = self._op("Slice", every.transpose(1, 2, 0), *span, [2])
            return self._op("GatherElements", self._op("MatMul", content, near), at, axis=2)

        def flipped(matrices: str) -> str:
            return self._op("Transpose", matrices, perm=[0, 2, 1])

        query, key, value = map(by_head, ("query", "key", "value"))
        scores = self._op(
            "Sum",
            self._op("MatMul", query, flipped(key)),
            with_distances(query, "key", places),
            flipped(with_distances(key, "query", flipped(places))),
        )
        scale = np.float32((3 * self._config["hidden_size"] / self._heads) ** -0.5)
        mixed = self._op("MatMul", self._op("Softmax", self._op("Mul", scores, scale)), value)
        return self._op("Reshape", self._op("Transpose", mixed, perm=[1, 0, 2]), [0, -1])
