"""Convert a SmolLM2 model on the Hub for llama.cpp, without PyTorch: `python to_gguf.py REPOSITORY OUTPUT`."""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (teaches NumPy bfloat16)
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file


def read(repository, name):
    return json.loads(Path(hf_hub_download(repository, name)).read_bytes())


def add_shape(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def add_tokenizer(writer, repository, config):
    tokenizer = read(repository, "tokenizer.json")
    vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    writer.add_token_types([gguf.TokenType["CONTROL" if token in special else "NORMAL"] for token in vocabulary])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(read(repository, "tokenizer_config.json")["chat_template"])


def add_weights(writer, repository, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, stored in load_file(hf_hub_download(repository, "model.safetensors")).items():
        weights = stored.astype("float32")
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the two halves of each head
            weights = weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        kind = gguf.GGMLQuantizationType["Q8_0" if weights.ndim == 2 else "F32"]
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(weights, kind), raw_dtype=kind)


def convert(repository, output):
    config = read(repository, "config.json")
    writer = gguf.GGUFWriter(output, "llama")
    add_shape(writer, config)
    add_tokenizer(writer, repository, config)
    add_weights(writer, repository, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(*sys.argv[1:])
