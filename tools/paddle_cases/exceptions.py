"""Where the comparison departs from Paddle's kernel or tolerance. Each key is a pattern for `CASE DTYPE`."""

# Half kernels that are set aside for the f32 kernel on the same inputs, each with its reason.
UNUSABLE_KERNELS: dict[str, str] = {
    r"/layer_norm bf16": "oneDNN's kernel normalizes only the last axis",
}

# Tolerances in place of Paddle's, each with its reason.
TOLERANCES: dict[str, tuple[float, str]] = {
    r"/log_loss f64": (1e-6, "Paddle has only an f32 kernel"),
}

# Ops that `primfuse ops` lists and no case holds, each with its reason.
UNSAVED_OPS: dict[str, str] = {
    "print": "it passes its operand on, and Paddle's kernel would write into the report",
    "rms_norm": "Paddle's CPU build can neither run nor save it",
    "nll_loss": "calling it here corrupts the heap of Paddle 3.3.1",
    "view_dtype": "it is refused, as Paddle records the dtype of the operand for its result",
    **dict.fromkeys(["ones", "ones_like", "zeros", "zeros_like"], "Paddle saves it as full or full_like"),
    **dict.fromkeys(
        ["bitwise_left_shift", "bitwise_right_shift", "logcumsumexp", "stft"],
        "it is refused, as it has attributes that the rule of its name does not take",
    ),
}
