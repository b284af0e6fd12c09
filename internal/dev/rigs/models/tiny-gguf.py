#!/usr/bin/env python3
"""Write a small random-weight llama model that real engines load and stream.

The output is nonsense, but the HTTP behaviour, token counts and timings are
the engine's own. Needs only the `gguf` and `numpy` packages.

    tiny-gguf.py tiny.gguf [--layers 16] [--width 512] [--embedder]

Decode time grows with layers * width^2. Only word tokens can win sampling, so
every token is one printable word and generation runs to the token limit.
"""

import argparse
import itertools

import gguf
import numpy as np

HEAD_SIZE = 64
CHATML = (
    "{% for message in messages %}"
    "{{'<|im_start|>' + message['role'] + '\\n' + message['content'] + '<|im_end|>' + '\\n'}}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n' }}{% endif %}"
)
SPACE = "\u2581"  # how SentencePiece spells a space
COMMON = """the of and to in is that it for on with as at by from this be are was not
you we they have has can will would about what which when how why one two three
time day world word water light tree river stone house story model token fast slow
write read tell make take give find think say go see know small large new old""".split()


def vocabulary() -> tuple[list[str], list[gguf.TokenType], list[int]]:
    """Return the tokens, their types, and the ids of the whole words."""
    kind = gguf.TokenType
    tokens = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>"]
    types = [kind.UNKNOWN] + [kind.CONTROL] * 4
    tokens += [f"<0x{b:02X}>" for b in range(256)]
    types += [kind.BYTE] * 256
    parts = ("b c d f g h l m p r s t w br cl st tr".split(), "aeiou",
             "b ble d ft ll lt mp n nd sp th ver".split())
    words = {SPACE + w for w in [*COMMON, *map("".join, itertools.product(*parts))]}
    # The tokenizer merges pairwise, so each prefix of a word must be a token too.
    pieces = {w[:n] for w in words for n in range(1, len(w))}
    pieces |= {chr(c) for c in range(33, 127)}
    tokens += sorted(words | pieces)
    types += [kind.NORMAL] * (len(tokens) - len(types))
    return tokens, types, [i for i, t in enumerate(tokens) if t in words]


def write(path: str, layers: int, width: int, context: int, seed: int, embedder: bool) -> None:
    rng = np.random.default_rng(seed)
    tokens, types, word_ids = vocabulary()
    hidden, heads = 3 * width, width // HEAD_SIZE

    out = gguf.GGUFWriter(path, "llama")
    out.add_name("tiny")
    out.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    out.add_quantization_version(gguf.GGML_QUANT_VERSION)
    out.add_context_length(context)
    out.add_embedding_length(width)
    out.add_block_count(layers)
    out.add_feed_forward_length(hidden)
    out.add_head_count(heads)
    out.add_head_count_kv(1)
    out.add_rope_dimension_count(HEAD_SIZE)
    out.add_layer_norm_rms_eps(1e-5)
    if embedder:
        out.add_pooling_type(gguf.PoolingType.MEAN)  # by which Ollama knows an embedding model
    out.add_vocab_size(len(tokens))
    out.add_tokenizer_model("llama")
    out.add_add_space_prefix(False)  # with it, llama-server rejects tool grammars
    out.add_token_list(tokens)
    out.add_token_types(types)
    out.add_token_scores([float(len(t)) for t in tokens])
    out.add_unk_token_id(tokens.index("<unk>"))
    out.add_bos_token_id(tokens.index("<s>"))
    out.add_eos_token_id(tokens.index("<|im_end|>"))
    out.add_chat_template(CHATML)

    def random(rows: int, cols: int, gain: float = 1.0) -> np.ndarray:
        return rng.normal(0, gain / cols**0.5, (rows, cols)).astype(np.float32)

    def matrix(name: str, values: np.ndarray) -> None:
        q8 = gguf.GGMLQuantizationType.Q8_0
        out.add_tensor(f"{name}.weight", gguf.quantize(values, q8), raw_dtype=q8)

    def norm(name: str) -> None:
        out.add_tensor(f"{name}.weight", np.ones(width, np.float32))

    # Ollama aborts a run of identical tokens. To rule that out, channel 0 holds
    # the parity of the current token id and the head favours the other parity.
    parity = np.where(np.arange(len(tokens)) % 2, 8.0, -8.0)
    embedding = random(len(tokens), width, gain=width**0.5)
    embedding[:, 0] = parity
    matrix("token_embd", embedding)
    shapes = {"attn_q": (width, width), "attn_k": (HEAD_SIZE, width),
              "attn_v": (HEAD_SIZE, width), "attn_output": (width, width),
              "ffn_gate": (hidden, width), "ffn_up": (hidden, width),
              "ffn_down": (width, hidden)}
    for layer in range(layers):
        norm(f"blk.{layer}.attn_norm")
        norm(f"blk.{layer}.ffn_norm")
        for name, shape in shapes.items():
            values = random(*shape, gain=0.7)
            values[0] = 0  # no layer writes to channel 0
            matrix(f"blk.{layer}.{name}", values)
    norm("output_norm")
    # Non-words (EOS among them) get logit 0; the best words land far above it.
    head = np.zeros((len(tokens), width), np.float32)
    head[word_ids] = random(len(word_ids), width, gain=10.0)
    head[word_ids, 0] = -parity[word_ids]
    matrix("output", head)

    out.write_header_to_file()
    out.write_kv_data_to_file()
    out.write_tensors_to_file()
    out.close()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", help="GGUF file to write")
    parser.add_argument("--layers", type=int, default=16)
    parser.add_argument("--width", type=int, default=512, help="a multiple of 64")
    parser.add_argument("--context", type=int, default=8192)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--embedder", action="store_true", help="write a model for embeddings")
    args = parser.parse_args()
    if min(args.layers, args.width, args.context) < 1 or args.width % HEAD_SIZE:
        parser.error("sizes must be positive and --width a multiple of 64")
    write(args.output, args.layers, args.width, args.context, args.seed, args.embedder)


if __name__ == "__main__":
    main()
