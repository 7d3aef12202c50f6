"""A llama of random layers, written with the `gguf` package. As a script, it writes a larger one."""

import sys

import gguf
import numpy as np

WIDTH, HEADS, INNER = 256, 4, 512
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
TOKENS += [f"▁word{number}" for number in range(320 - len(TOKENS))]


# The `gguf` package cannot quantize to these. Any bytes are a block, once the f16 scale at each offset has about this size.
K_SCALES = {"Q4_K": {0: 1e-4, 2: 1e-3}, "Q5_K": {0: 1e-4, 2: 1e-3}, "Q6_K": {208: 1e-4}}


def random_blocks(random, rows, depth, dtype):
    values, size = gguf.GGML_QUANT_SIZES[dtype]
    blocks = random.integers(0, 256, (rows, depth // values, size), np.uint8)
    for offset, scale in K_SCALES[dtype.name].items():
        scales = random.uniform(scale, 2 * scale, (*blocks.shape[:2], 1)).astype(np.float16)
        blocks[..., offset : offset + 2] = scales.view(np.uint8)
    return blocks.reshape(rows, -1)


def write(path, dtype="Q4_0", architecture="llama", *, has_tokenizer=True, split=0, layers=2):
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=split)
    writer.add_context_length(512)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(layers)
    writer.add_feed_forward_length(INNER)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(HEADS // 2)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(len(TOKENS))
    writer.add_tokenizer_model("llama" if has_tokenizer else "none")
    if has_tokenizer:
        kinds = gguf.TokenType
        writer.add_token_list(TOKENS)
        writer.add_token_scores([0.0] * len(TOKENS))
        special = [kinds.UNKNOWN, kinds.CONTROL, kinds.CONTROL, *[kinds.BYTE] * 256]
        writer.add_token_types(special + [kinds.NORMAL] * (len(TOKENS) - len(special)))
    random, dtype = np.random.default_rng(0), gguf.GGMLQuantizationType[dtype]

    def matrix(name, rows, depth):
        values = (random.normal(size=(rows, depth)) / depth**0.5).astype(np.float32)
        if dtype.name in K_SCALES:
            stored = random_blocks(random, rows, depth, dtype)
        else:
            stored = gguf.quantize(values, dtype)
        writer.add_tensor(f"{name}.weight", stored, raw_dtype=dtype)

    def norm(name):
        writer.add_tensor(f"{name}.weight", random.uniform(0.5, 1.5, WIDTH).astype(np.float32))

    matrix("token_embd", len(TOKENS), WIDTH)
    for layer in (f"blk.{number}" for number in range(layers)):
        norm(f"{layer}.attn_norm")
        norm(f"{layer}.ffn_norm")
        rows = {"attn_q": WIDTH, "attn_k": WIDTH // 2, "attn_v": WIDTH // 2, "attn_output": WIDTH}
        for name, count in (rows | {"ffn_gate": INNER, "ffn_up": INNER}).items():
            matrix(f"{layer}.{name}", count, WIDTH)
        matrix(f"{layer}.ffn_down", WIDTH, INNER)
    norm("output_norm")
    matrix("output", len(TOKENS), WIDTH)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    write(sys.argv[1], layers=30)
