"""A program for each version of each kind of GPU kernel. Each has the one output y.

One whose name starts with `waiting` waits for its stream, and so is not captured in a graph.
"""

Shapes = dict[str, tuple[int, ...]]


def on_tensor_cores(half: str, flags: str) -> str:
    return f"y = matmul(cast(cast(a, {half}), f32), cast(cast(b, {half}), f32){flags})"


def product_in(dtype: str) -> str:
    return f"y = cast(matmul(cast(a, {dtype}), cast(b, {dtype})), f32)"


def in_bytes(name: str, dtype: str) -> str:
    return f"dequantize_linear(cast({name} * 30, {dtype}), full([], 0.03, f32))"


def with_weights(depth: int, columns: int, levels: int) -> str:
    """The codes are folded, and then stay narrow."""
    numbers = f"reshape(arange({depth * columns}), [{depth}, {columns}])"
    scales = f"cast(1 + reshape(arange({depth // 32 * columns}), [-1, {columns}]) % 7, f32) / {64 * levels}"
    codes = f"cast({numbers} * 7919 // 13 % {levels}, u8)"
    return f"y = a @ dequantize_linear({codes}, {scales}, full([], {levels // 2}, u8), axis=0, block_size=32)"


# fmt: off
KINDS: dict[str, tuple[Shapes, str]] = {
    "map_unaligned":   ({"x": (37, 101)}, "y = exp(x) * x + 1"),
    "map_f64":         ({"x": (5000,)}, "y = cast(sin(cast(x, f64)) / 3, f32)"),
    "map_bf16":        ({"x": (4096,)}, "y = cast(cast(x, bf16), f32)"),
    "special_values":  ({"x": (4096,)}, "y = relu(log(floor(x))) + 1 / sqrt(abs(x) * 1e-39)"),
    "transpose":       ({"x": (130, 77)}, "y = transpose(x, [1, 0])"),
    "gather":          ({"x": (50, 64), "i": (300,)}, "y = gather(x, cast(i * 9, i64))"),
    "row_of_a_block":  ({"x": (9, 5000)}, "y = softmax(x)"),
    "row_in_turns":    ({"x": (9, 20001)}, "y = layer_norm(x)"),
    "row_in_slices":   ({"x": (2, 200000)}, "y = softmax(x)"),
    "row_of_64_bits":  ({"x": (40, 300)}, "y = cast(argmax(x, axis=1), f32)"),
    "long_columns":    ({"x": (3000, 70)}, "y = softmax(x, axis=0)"),
    "dot_small_tiles": ({"a": (70, 1100), "b": (1100, 90)}, "y = relu(matmul(a, b))"),
    "dot_large_tiles": ({"a": (1290, 40), "b": (40, 1270)}, "y = matmul(a, b)"),
    "dot_of_one_row":  ({"a": (1, 96), "b": (96, 192)}, "y = matmul(a, b)"),
    "dot_transposed":  ({"a": (72, 136), "b": (200, 72)}, "y = matmul(a, b, true, true)"),
    "dot_of_f64":      ({"a": (70, 300), "b": (300, 90)}, product_in("f64")),
    "dot_of_i32":      ({"a": (70, 100), "b": (100, 90)}, product_in("i32")),
    "dot_of_f16":      ({"a": (1290, 72), "b": (72, 1272)}, on_tensor_cores("f16", "")),
    "dot_of_odd_f16":  ({"a": (3, 301, 101), "b": (3, 101, 603)}, on_tensor_cores("f16", "")),
    "dot_of_bf16":     ({"a": (136, 72), "b": (200, 136)}, on_tensor_cores("bf16", ", true, true")),
    "dot_of_bytes":    ({"a": (1290, 272), "b": (1272, 272)},
                        f"y = matmul({in_bytes('a', 'u8')}, {in_bytes('b', 'i8')}, false, true)"),
    "dot_of_odd_i8":   ({"a": (70, 101), "b": (101, 90)},
                        f"y = {in_bytes('a', 'i8')} @ {in_bytes('b', 'i8')}"),
    "dot_of_4_bits":   ({"a": (70, 256)}, with_weights(256, 200, 16)),
    "vector_by_8_bits": ({"a": (1, 2048)}, with_weights(2048, 72, 256)),
    "causal_attention": ({"a": (3, 300, 40)}, "s = matmul(a, a, false, true) / 32\n"
                         "y = softmax(where(arange(300) > arange(300)[:, none], -inf, s)) @ a"),
    "attention":       ({"a": (3, 150, 40)}, "y = matmul(softmax(matmul(a, a, false, true) / 32), a)"),
    "scan_of_a_warp":  ({"x": (300, 100)}, "y = prim.scan(x, \"add\", 1)"),
    "scan_of_a_block": ({"x": (3, 5000)}, "y = prim.scan(x, \"add\", 1)"),
    "scan_of_threads": ({"x": (9, 9000)}, 'y = prim.scan(x, "add", 0)'),
    "scatter":         ({"x": (50, 64), "i": (30,), "u": (30, 64)}, "y = prim.scatter(x, cast(i, i8), u, 0)"),
    "sorted_scatter":  ({"x": (50, 3), "i": (3000,), "u": (3000, 3)},
                        'y = prim.scatter(x, cast(i * 9, i8), u, 0, "add")'),
    "sort":            ({"x": (7, 1000)}, "y = cast(prim.sort(prim.bitcast(x, u32), 900), f32)"),
    "sort_of_64_bits": ({"x": (3, 300)}, "k = prim.bitcast(cast(x, f64), u64)\n"
                                         "y = cast(prim.sort(k, 300), f32)"),
    "waiting_branch":  ({"x": (20, 64)}, "y = if greater_than(max(x), 0) { yield x + 1 } else { yield -x }"),
    "loop":            ({"x": (20, 64), "h": (64,)}, "y = for i in 20 with a = h, r in x {\nyield a + r\n}"),
}
# fmt: on
