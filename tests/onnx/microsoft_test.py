"""The ops that ONNX Runtime's optimizer and model builder write."""

import unittest

import numpy as np
from beside_runtime import RANDOM, BesideRuntime, f32, i32, i64, node_model, normal

ANGLES = normal(16, 8)
TABLES = np.cos(ANGLES), np.sin(ANGLES)


def tokens(length, width, dim="s"):
    return normal(2, length, width), f"b {dim} _"


class Microsoft(BesideRuntime):
    def check_op(self, op, *operands, **attributes):
        self.check_node(f"com.microsoft.{op}", *operands, **attributes)

    def test_attention(self):
        projection = tokens(3, 8), normal(8, 24) / 3, normal(24)
        self.check_op("Attention", *projection, (i32([3, 1]), "b"), num_heads=2)
        self.check_op("Attention", *projection, num_heads=2, qkv_hidden_sizes=[4, 4, 16], scale=0.3)
        past = normal(2, 2, 2, 2, 4), "_ b _ p _"
        mask = i32([[0, 1, 1, 1, 1], [1, 1, 0, 1, 1]]), "b t"
        self.check_op("Attention", *projection, mask, past, outputs="yp", num_heads=2, unidirectional=1)

    def test_multi_head_attention(self):
        op, operands = "MultiHeadAttention", (tokens(3, 8), tokens(4, 8, "t"), tokens(4, 6, "t"))
        bias = normal(1, 2, 3, 4), "_ _ s t"
        self.check_op(op, *operands, normal(22), (i32([4, 2]), "b"), bias, num_heads=2)
        past = [(normal(2, 2, 5, 4), "b _ p _") for _ in range(2)]
        new = [tokens(3, 8) for _ in range(3)]
        self.check_op(op, *new, None, None, None, *past, outputs="ykv", num_heads=2, unidirectional=1)
        self.check_op(op, new[0], *past, num_heads=2)

    def check_grouped(self, length, totals, past, extras=(), packed=False, **attributes):
        new = [tokens(length, 128), None, None] if packed else [tokens(length, w) for w in (64, 32, 32)]
        caches = [normal(2, 2, past, 16) for _ in range(2)]
        for cache in caches:
            for sample, total in enumerate(totals):
                cache[sample, :, max(total - length, 0) :] = 0
        lengths = (i32(totals) - 1, "b"), (i32(max(totals)), "")
        operands = *new, *((cache, "b _ p _") for cache in caches), *lengths, *extras
        self.check_op(
            "GroupQueryAttention", *operands, outputs="ykv", num_heads=4, kv_num_heads=2, **attributes
        )

    def test_group_query_attention(self):
        self.check_grouped(4, [4, 4], 0, TABLES, packed=True, do_rotary=1)
        self.check_grouped(1, [6, 3], 5, TABLES, do_rotary=1, rotary_interleaved=1, softcap=2.0)
        self.check_grouped(1, [6, 7], 9, local_window_size=3)
        self.check_grouped(5, [5, 5], 0, (None, None, None, None, normal(4)), local_window_size=2)
        self.check_grouped(1, [3, 3], 2, smooth_softmax=1, scale=0.1)

    def test_a_total_beyond_the_past_and_the_new_tokens_is_refused(self):
        caches = [(normal(2, 2, 3, 16), "b _ p _")] * 2
        operands = tokens(1, 128), None, None, *caches, (i32([3, 3]), "b"), (i32(9), "")
        model, feed = node_model("com.microsoft.GroupQueryAttention", operands, num_heads=4, kv_num_heads=2)
        self.assertIn("the total length is more than the past", self.error_of(model, **feed))

    def test_rotations(self):
        ids = i64([[0, 3, 4], [9, 1, 2]]), "b s"
        self.check_op("RotaryEmbedding", tokens(3, 32), ids, *TABLES)
        partial = {"num_heads": 2, "rotary_embedding_dim": 16, "interleaved": 1}
        self.check_op("RotaryEmbedding", tokens(3, 48), (i64([5]), "_"), *TABLES, **partial)
        ids = RANDOM.integers(0, 16, (3, 2, 3)), "_ b s"
        for layout in (0, 1):
            sections = {"mrope_section": [4, 2, 2], "mrope_layout": layout}
            self.check_op("MRotaryEmbedding", (normal(2, 2, 3, 16), "b _ s _"), ids, *TABLES, **sections)

    def test_norms(self):
        x, scale, bias = tokens(3, 8), normal(8), normal(8)
        outputs = "y", "", "", "sum"
        self.check_op("SkipLayerNormalization", x, tokens(3, 8), scale, bias, normal(8), outputs=outputs)
        self.check_op(
            "SkipSimplifiedLayerNormalization", x, tokens(3, 8), scale, outputs=outputs, epsilon=0.1
        )
        self.check_op("GatedRMSNorm", x, normal(4), tokens(3, 8))
        ids, segments, mask = ((i32(RANDOM.integers(0, high, (2, 3))), "b s") for high in (9, 2, 2))
        tables = normal(9, 8), normal(5, 8), normal(2, 8)
        self.check_op("EmbedLayerNormalization", ids, segments, *tables, scale, bias, mask, outputs="yms")

    def test_fused_layers(self):
        x = tokens(3, 8)
        for op in ("BiasGelu", "FastGelu"):
            self.check_op(op, x, normal(8))
        for op in ("Gelu", "QuickGelu"):
            self.check_op(op, x)
        self.check_op("ScaledSiLU", x, alpha=0.5)
        self.check_op("GatedAdd", x, tokens(3, 8), tokens(3, 1))
        self.check_op("LinearAttentionGate", x, normal(8), normal(8), tokens(3, 8), outputs="db")
        conv = (normal(1, 2, 5, 5), "n _ _ _"), normal(3, 2, 3, 3), normal(3), (normal(1, 3, 3, 3), "n _ _ _")
        self.check_op("FusedConv", *conv, activation="Clip", activation_params=[0.0, 2.0])
        gemm = (normal(3, 4), "n _"), normal(5, 4), normal(5)
        self.check_op("FusedGemm", *gemm, transB=1, activation="LeakyRelu", activation_alpha=0.2)
        operands = (normal(4, 2, 3), "k b s"), (normal(2, 5, 4), "b t k")
        self.check_op("FusedMatMul", *operands, transA=1, transBatchA=1, transB=1, alpha=0.5)
        self.check_op("TransposeMatMul", x, normal(5, 8), transB=1)

    def test_plain_ops(self):
        x = normal(3, 4), "n _"
        self.check_op("CDist", x, normal(5, 4), metric="euclidean")
        self.check_op("ExpandDims", x, i32(-1))
        self.check_op("Pad", x, i64([[1, 0, 2, 1]]), f32([7]))
        self.check_op("Range", (i32([2]), "_"), i32([6]))
        self.check_op("Unique", (f32([2, 1, 1, 3, 2]), "n"), outputs="yic")
        self.check_op(
            "MatMulInteger16", ((normal(3, 4) * 999).astype(np.int16), "n _"), np.full((4, 2), 700, np.int16)
        )
        self.check_op(
            "NhwcMaxPool", (RANDOM.integers(0, 256, (1, 4, 5, 3), np.uint8), "n h w _"), kernel_shape=[2, 2]
        )

    def test_ops_that_onnx_has_taken_in(self):
        image = normal(2, 3, 4, 5), "n _ h w"
        self.check_op("GatherND", image, i64([[1, 2], [0, 0]]))
        self.check_op("GridSample", image, (normal(2, 2, 3, 2), "n _ _ _"), padding_mode="border")
        self.check_op("Trilu", image, i64(1), upper=0)
        state = normal(2, 3, 1), "b _ _"
        self.check_op(
            "CausalConvWithState", (normal(2, 3, 5), "b _ s"), normal(3, 1, 2), None, state, outputs="ys"
        )
        heads = {"q_num_heads": 2, "kv_num_heads": 2, "update_rule": "linear"}
        self.check_op("LinearAttention", *(tokens(3, 8) for _ in range(3)), outputs="ys", **heads)

    def test_experts(self):
        x, router = (normal(5, 32), "n _"), (normal(5, 4), "n _")
        gated = {"k": 2, "activation_type": "swiglu", "swiglu_fusion": 1, "swiglu_limit": 1.5}
        gated |= {"activation_alpha": 1.7, "activation_beta": 1.0}
        last = normal(4, 32, 16) / 4, normal(4, 32)
        self.check_op("MoE", x, router, normal(4, 32, 32) / 6, normal(4, 32), *last, **gated)
        self.check_op("MoE", x, router, normal(4, 16, 32) / 6, None, *last, k=2, normalize_routing_weights=1)
        first, second = (RANDOM.integers(0, 256, (4, 32, width), np.uint8) for width in (16, 8))
        self.check_op("QMoE", x, router, first, normal(4, 32) / 30, None, second, normal(4, 32) / 9, **gated)
        layers = first, normal(4, 32, 2) / 30, normal(4, 32), second, normal(4, 32, 1) / 9
        self.check_op("QMoE", x, router, *layers, block_size=16, normalize_routing_weights=1, **gated)


if __name__ == "__main__":
    unittest.main()
