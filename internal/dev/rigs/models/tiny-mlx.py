#!/usr/bin/env python3
"""Write a small Llama with random weights that MLX's engines load, and that is fast on a CPU.

It takes the tokenizer and the chat template of a real Llama in safetensors form.
"""

import argparse
import json
import shutil
from pathlib import Path

import numpy as np

WIDTH, LAYERS, HEADS = 64, 2, 2


def shapes(vocabulary: int) -> dict[str, tuple[int, ...]]:
    layer: dict[str, tuple[int, ...]] = {"input_layernorm": (WIDTH,), "post_attention_layernorm": (WIDTH,)}
    layer |= {f"self_attn.{name}_proj": (WIDTH, WIDTH) for name in "qkvo"}
    layer |= {f"mlp.{name}_proj": (WIDTH, WIDTH) for name in ("gate", "up", "down")}
    return {
        "model.embed_tokens": (vocabulary, WIDTH), "model.norm": (WIDTH,), "lm_head": (vocabulary, WIDTH),
        **{f"model.layers.{i}.{name}": shape for i in range(LAYERS) for name, shape in layer.items()},
    }


def write_weights(file: Path, vocabulary: int) -> None:
    random = np.random.default_rng(1)
    header: dict[str, object] = {}
    data = bytearray()
    for name, shape in shapes(vocabulary).items():
        values = (np.ones(shape) if len(shape) == 1 else random.normal(0, 0.2, shape)).astype("<f4").tobytes()
        header[f"{name}.weight"] = {
            "dtype": "F32", "shape": shape, "data_offsets": [len(data), len(data) + len(values)]}
        data += values
    encoded = json.dumps(header).encode()
    file.write_bytes(len(encoded).to_bytes(8, "little") + encoded + data)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    folders = parser.parse_args()
    shutil.copytree(folders.source, folders.target, ignore=shutil.ignore_patterns("*.safetensors", ".*"))
    config = json.loads((folders.source / "config.json").read_text()) | {
        "hidden_size": WIDTH, "intermediate_size": WIDTH, "num_hidden_layers": LAYERS, "num_attention_heads": HEADS,
        "num_key_value_heads": HEADS, "tie_word_embeddings": False, "torch_dtype": "float32"}
    (folders.target / "config.json").write_text(json.dumps(config))
    write_weights(folders.target / "model.safetensors", config["vocab_size"])


if __name__ == "__main__":
    main()
