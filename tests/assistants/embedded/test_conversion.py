import gguf
import numpy as np

from evaluator.assistants.embedded.conversion import interleave_rotary_halves
from tests.support.tiny_model import weights


def test_each_heads_halves_are_interleaved():
    rows = np.arange(8, dtype=np.float32).reshape(8, 1)
    assert interleave_rotary_halves(rows, heads=2).ravel().tolist() == [0, 2, 1, 3, 4, 6, 5, 7]


def test_weights_survive_and_only_queries_and_keys_are_reordered(tiny_model):
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(tiny_model).tensors}
    for letter in "qkv":
        original = weights()[f"model.layers.0.self_attn.{letter}_proj.weight"].astype(np.float32)
        expected = original if letter == "v" else interleave_rotary_halves(original, heads=2)
        stored = tensors[f"blk.0.attn_{letter}.weight"]
        assert stored.tensor_type == gguf.GGMLQuantizationType.Q8_0
        np.testing.assert_allclose(
            gguf.dequantize(stored.data, stored.tensor_type), expected, atol=0.005
        )
