"""Seeded random configs of every family, with transformers as the oracle.

Parameters are counted on the meta device. Matmul work and cache growth come from running the same
small models for real.
"""

import copy
import json
import os
import random
import subprocess

import pytest
import torch
import transformers
from torch.utils.flop_counter import FlopCounterMode

FLOPCAST = os.environ.get("FLOPCAST", "build/flopcast")
SEEDS = int(os.environ.get("FLOPCAST_ORACLE_SEEDS", "6"))

# For each key, the values to draw from. ABSENT leaves the key out, to test its default.
ABSENT = object()
FLAG = [True, False, ABSENT]
SHAPE = {
    "hidden_size": [64, 96, 128],
    "num_hidden_layers": [2, 3, 5, 7],
    "num_attention_heads": [4, 8],
    "vocab_size": [300, 517],
    "tie_word_embeddings": FLAG,
    "max_position_embeddings": [16384],
    "pad_token_id": [0],
}
PLAIN = SHAPE | {"intermediate_size": [80, 144]}
GROUPED = PLAIN | {
    "num_key_value_heads": [1, 2, 4],
    "attention_bias": FLAG,
    "mlp_bias": FLAG,
}
DENSE = GROUPED | {"head_dim": [16, 32, ABSENT]}
SIZED = GROUPED | {"head_dim": [16, 32]}
WINDOW = {"sliding_window": [64, ABSENT]}
SWITCHED_WINDOW = WINDOW | {"use_sliding_window": FLAG, "max_window_layers": [1, 3, ABSENT]}
TOP_K = {"num_experts_per_tok": [1, 2, 3]}
MIXTRAL = DENSE | TOP_K | {"num_local_experts": [4, 6, ABSENT]}
QWEN_MOE = (
    DENSE
    | TOP_K
    | {
        "num_experts": [4, 6],
        "moe_intermediate_size": [24, 40],
        "shared_expert_intermediate_size": [24, 56, ABSENT],
        "decoder_sparse_step": [1, 2, ABSENT],
        "mlp_only_layers": [[], [0], [1], ABSENT],
    }
)
DELTA = {
    "num_hidden_layers": [4, 5, 7],
    "full_attention_interval": [2, 3, ABSENT],
    "linear_conv_kernel_dim": [3, ABSENT],
    "linear_key_head_dim": [16, 32],
    "linear_value_head_dim": [16, 24],
    "linear_num_key_heads": [2, 4],
    "linear_num_value_heads": [4, 8],
}
SHARED_EXPERTS = TOP_K | {
    "n_routed_experts": [4, 8],
    "n_shared_experts": [1, 2, ABSENT],
    "moe_intermediate_size": [24, 40],
    "first_k_dense_replace": [0, 1, 2, ABSENT],
    "n_group": [1],
    "topk_group": [1],
}
LATENT = (
    PLAIN
    | SHARED_EXPERTS
    | {
        "num_attention_heads": [4],
        "num_key_value_heads": [4],
        "attention_bias": FLAG,
        "mlp_bias": FLAG,
        "q_lora_rank": [None, 48, ABSENT],
        "kv_lora_rank": [32, ABSENT],
        "qk_nope_head_dim": [16, ABSENT],
        "qk_rope_head_dim": [8, 16],
        "v_head_dim": [24, ABSENT],
    }
)
INDEXER = {
    "q_lora_rank": [48, ABSENT],
    "index_n_heads": [2, ABSENT],
    "index_head_dim": [32, ABSENT],
}
STATE = {"use_bias": FLAG, "use_conv_bias": FLAG, "conv_kernel": [3, ABSENT]}
MAMBA = {key: SHAPE[key] for key in SHAPE if key != "num_attention_heads"} | STATE

DECODERS = {
    **dict.fromkeys(["llama", "granite", "nemotron", "olmo2", "glm", "glm4", "gemma"], DENSE),
    **dict.fromkeys(["mistral", "ministral3", "phi3", "olmo3", "gemma2"], DENSE | WINDOW),
    **dict.fromkeys(["qwen2", "qwen3", "smollm3"], DENSE | SWITCHED_WINDOW),
    "gemma3_text": DENSE | WINDOW | {"sliding_window_pattern": [2, ABSENT]},
    "ministral": SIZED,
    "cohere": DENSE | {"use_qk_norm": FLAG},
    "starcoder2": DENSE | {"use_bias": FLAG},
    "phi": GROUPED | {"qk_layernorm": FLAG, "hidden_size": [64, 128]},
    "mixtral": MIXTRAL,
    "minimax_m2": MIXTRAL | {"num_local_experts": [4, 6]},
    "gpt_oss": MIXTRAL | {"num_local_experts": [4, 6]},
    "phimoe": MIXTRAL | {"lm_head_bias": FLAG, "num_experts_per_tok": [2]},
    "olmoe": GROUPED | TOP_K | {"num_experts": [4, 6]},
    "qwen2_moe": QWEN_MOE | SWITCHED_WINDOW | {"qkv_bias": FLAG},
    "qwen3_moe": QWEN_MOE,
    "qwen3_next": QWEN_MOE | DELTA,
    "qwen3_5_text": DENSE | DELTA,
    "qwen3_5_moe_text": QWEN_MOE | DELTA,
    "glm4_moe": SIZED | SHARED_EXPERTS | {"use_qk_norm": FLAG},
    "deepseek_v2": LATENT,
    "deepseek_v3": LATENT,
    "deepseek_v32": LATENT | INDEXER,
    "glm_moe_dsa": LATENT | INDEXER | {"index_topk_freq": [1, 2, ABSENT]},
    "deepseek_v4": SHAPE
    | SHARED_EXPERTS
    | INDEXER
    | {
        "head_dim": [64, 128],
        "o_groups": [2, 4],
        "o_lora_rank": [16, ABSENT],
        "hc_mult": [2, 3, ABSENT],
        "num_hash_layers": [0, 1, ABSENT],
        "attention_bias": FLAG,
        "mlp_bias": FLAG,
        "compress_ratios": [[0, 4, 128, 4, 128, 4, 0, 0], ABSENT],
    },
    "llama4_text": MIXTRAL
    | {"attention_chunk_size": [64, ABSENT]}
    | {
        "intermediate_size_mlp": [112],
        "interleave_moe_layer_step": [1, 2, 3],
        "use_qk_norm": FLAG,
    },
    "gemma4_text": SIZED
    | {
        "num_hidden_layers": [8, 9, 13],
        "global_head_dim": [32, 64, ABSENT],
        "num_global_key_value_heads": [1, 2, ABSENT],
        "attention_k_eq_v": FLAG,
        "num_kv_shared_layers": [0, 2, ABSENT],
        "use_double_wide_mlp": FLAG,
        "hidden_size_per_layer_input": [0, 8, ABSENT],
        "vocab_size_per_layer_input": [520],
        "enable_moe_block": FLAG,
        "num_experts": [4, 6],
        "top_k_experts": [1, 2],
        "moe_intermediate_size": [24],
    },
    "gpt2": {
        "n_embd": [64, 96],
        "n_layer": [2, 3],
        "n_head": [4, 8],
        "n_inner": [None, 80, ABSENT],
        "n_positions": [128, ABSENT],
        "vocab_size": [300],
        "tie_word_embeddings": FLAG,
    },
    "gpt_neox": PLAIN | {"attention_bias": FLAG, "use_parallel_residual": FLAG},
    "opt": SHAPE
    | {
        "ffn_dim": [80, ABSENT],
        "enable_bias": FLAG,
        "word_embed_proj_dim": [32, ABSENT],
        "do_layer_norm_before": FLAG,
        "layer_norm_elementwise_affine": FLAG,
        "max_position_embeddings": [128, ABSENT],
    },
    "falcon": SHAPE
    | dict.fromkeys(["bias", "multi_query", "new_decoder_architecture", "parallel_attn"], FLAG)
    | {
        "num_kv_heads": [2, ABSENT],
        "num_ln_in_parallel_attn": [1, ABSENT],
        "ffn_hidden_size": [80, ABSENT],
    },
    "mamba": MAMBA
    | {
        "state_size": [8, ABSENT],
        "expand": [1, 3, ABSENT],
        "time_step_rank": [5, "auto", ABSENT],
    },
    "mamba2": MAMBA
    | {
        "hidden_size": [64],
        "num_heads": [8],
        "head_dim": [16],
        "n_groups": [1, 2],
        "state_size": [8],
    },
    "nemotron_h": SIZED
    | STATE
    | SHARED_EXPERTS
    | {
        "num_hidden_layers": [6],
        "hybrid_override_pattern": ["M-M*-M", "MEM*EM", "*-MEM-"],
        "mamba_num_heads": [4, 8],
        "mamba_head_dim": [16],
        "n_groups": [1, 2],
        "ssm_state_size": [8, ABSENT],
        "moe_shared_expert_intermediate_size": [56],
        "moe_latent_size": [32, ABSENT],
    },
}

ENCODER = {
    "hidden_size": [32, 64],
    "intermediate_size": [48, 72],
    "num_hidden_layers": [1, 3],
    "num_attention_heads": [2, 4],
    "patch_size": [4, 7],
}
SQUARE = ENCODER | {"image_size": [56, 112]}
QWEN_ENCODER = {
    "hidden_size": [32, 64],
    "intermediate_size": [48, 72],
    "depth": [2, 3],
    "num_heads": [2, 4],
    "patch_size": [4, ABSENT],
    "spatial_merge_size": [1, 3, ABSENT],
    "temporal_patch_size": [1, ABSENT],
    "out_hidden_size": [64, 96],
    "num_position_embeddings": [64, ABSENT],
    "deepstack_visual_indexes": [[], [1], ABSENT],
}
PROJECTOR = {"multimodal_projector_bias": FLAG}

# The language model's keys, the image encoder's, and the outer config's.
MULTIMODAL = {
    "llava": (
        DENSE | {"model_type": ["llama", "mistral", "qwen2"]},
        SQUARE | {"model_type": ["clip_vision_model", "siglip_vision_model"]},
        PROJECTOR | {"vision_feature_layer": [-1, [-1, -2], ABSENT]},
    ),
    "mistral3": (DENSE, SQUARE, PROJECTOR | {"spatial_merge_size": [1, ABSENT]}),
    "gemma3": (DENSE, SQUARE | {"vision_use_head": FLAG}, {"mm_tokens_per_image": [4]}),
    "gemma4": (
        DECODERS["gemma4_text"],
        ENCODER
        | {
            "num_key_value_heads": [1, 2],
            "head_dim": [16, ABSENT],
            "attention_bias": FLAG,
        },
        {
            "audio_config": [
                None,
                {},
                {"hidden_size": 64, "subsampling_conv_channels": [16, 8]},
            ]
        },
    ),
    "llama4": (
        DECODERS["llama4_text"],
        SQUARE | {"vision_output_dim": [40, ABSENT]},
        {},
    ),
    "kimi_k25": (LATENT, ENCODER | {"merge_kernel_size": [[1, 2], ABSENT]}, {}),
    "qwen2_5_vl": (GROUPED, QWEN_ENCODER, {}),
    "qwen3_vl": (DENSE, QWEN_ENCODER, {}),
    "qwen3_vl_moe": (QWEN_MOE, QWEN_ENCODER, {}),
    "qwen3_5": (DENSE | DELTA, QWEN_ENCODER, {}),
    "qwen3_5_moe": (QWEN_MOE | DELTA, QWEN_ENCODER, {}),
}

# In transformers these use other matmuls than a serving engine does, or none of PyTorch's own.
OTHER_MATMULS = {
    "llama4_text",
    "deepseek_v4",
    "deepseek_v32",
    "glm_moe_dsa",
    "falcon",
    "mamba",
}
# These have no keys and values, or transformers keeps them expanded.
OTHER_CACHES = {"deepseek_v2", "deepseek_v3", "mamba2"} | OTHER_MATMULS - {"llama4_text"}


def draw(rng, choices):
    drawn = {key: rng.choice(values) for key, values in choices.items()}
    return {key: value for key, value in drawn.items() if value is not ABSENT}


def random_config(family, seed):
    rng = random.Random(f"{family} {seed}")
    if family in DECODERS:
        return {"model_type": family} | draw(rng, DECODERS[family])
    text, vision, outer = MULTIMODAL[family]
    return draw(rng, outer | {"tie_word_embeddings": FLAG}) | {
        "model_type": family,
        "text_config": draw(rng, text),
        "vision_config": draw(rng, vision),
    }


def build(config, **options):
    loaded = transformers.CONFIG_MAPPING[config["model_type"]].from_dict(copy.deepcopy(config))
    if config["model_type"] in MULTIMODAL:
        return transformers.AutoModelForImageTextToText.from_config(loaded, **options)
    return transformers.AutoModelForCausalLM.from_config(loaded, **options)


def inspect(config_text, folder):
    (folder / "config.json").write_text(config_text)
    command = [FLOPCAST, "inspect", folder, "--sizes-only", "--format", "json"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


@pytest.mark.parametrize("seed", range(SEEDS))
@pytest.mark.parametrize("family", [*DECODERS, *MULTIMODAL])
def test_parameters_are_exact(family, seed, tmp_path):
    config = random_config(family, seed)
    with torch.device("meta"):
        model = build(config)
    expected = sum(weight.numel() for weight in model.parameters())
    found = inspect(json.dumps(config), tmp_path)
    assert found["parameters"] == expected, config
    # transformers saves every default, and lists the kind of each layer.
    saved = inspect(model.config.to_json_string(), tmp_path)
    for figure in ("parameters", "cache_bytes", "flops_per_token"):
        assert found[figure] == saved[figure], (figure, config)


def run_small(family, tokens):
    config = random_config(family, 0)
    model = build(config, attn_implementation="eager", experts_implementation="eager").eval()
    model.requires_grad_(False)
    with FlopCounterMode(display=False) as counter:
        result = model(torch.arange(1, tokens + 1)[None], use_cache=True)
    return config, result, counter.get_flop_counts()["Global"]


@pytest.mark.parametrize("family", sorted(DECODERS.keys() - OTHER_MATMULS))
def test_work_and_cache_are_those_of_a_real_run(family, tmp_path):
    tokens = 5
    config, result, flops = run_small(family, tokens)
    found = inspect(json.dumps(config), tmp_path)
    in_weights = flops.get(torch.ops.aten.mm, 0) + flops.get(torch.ops.aten.addmm, 0)
    assert found["weight_flops_per_token"] * tokens == in_weights
    if family in OTHER_CACHES:
        return
    cached = [
        getattr(layer, part, None)
        for layer in result.past_key_values.layers
        for part in ("keys", "values")
    ]
    elements = sum(tensor.numel() for tensor in cached if tensor is not None)
    assert found["kv_bytes_per_token"] * tokens == 2 * elements
