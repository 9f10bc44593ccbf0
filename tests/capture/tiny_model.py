"""A two-layer Llama of random weights: `python -m tests.capture.tiny_model FILE`."""

import sys

import gguf
import numpy as np

WIDTH, HIDDEN, HEADS, KV_HEADS, WORDS = 256, 512, 4, 2, 256


def write(path, layers=2):
    rng, writer = np.random.RandomState(0), gguf.GGUFWriter(path, "llama")
    writer.add_context_length(256)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(layers)
    writer.add_feed_forward_length(HIDDEN)
    writer.add_head_count(HEADS)
    writer.add_head_count_kv(KV_HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_vocab_size(WORDS)
    writer.add_tokenizer_model("no_vocab")

    shapes = {"token_embd": (WORDS, WIDTH), "output_norm": (WIDTH,), "output": (WORDS, WIDTH)}
    for layer in range(layers):
        own = dict.fromkeys(("attn_norm", "ffn_norm"), (WIDTH,))
        own |= dict.fromkeys(("attn_q", "attn_output"), (WIDTH, WIDTH))
        own |= dict.fromkeys(("attn_k", "attn_v"), (WIDTH // HEADS * KV_HEADS, WIDTH))
        own |= {"ffn_gate": (HIDDEN, WIDTH), "ffn_up": (HIDDEN, WIDTH), "ffn_down": (WIDTH, HIDDEN)}
        shapes |= {f"blk.{layer}.{name}": shape for name, shape in own.items()}
    for name, shape in shapes.items():
        weights = rng.normal(float(len(shape) == 1), 0.05, shape)
        writer.add_tensor(f"{name}.weight", weights.astype(np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    write(sys.argv[1])
