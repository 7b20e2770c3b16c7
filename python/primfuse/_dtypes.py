"""primfuse's dtypes as NumPy's, and the arrays of other frameworks as NumPy's."""

from typing import Any

import ml_dtypes
import numpy as np

from ._native import Error

NUMPY_DTYPES: dict[str, np.dtype[Any]] = {
    "bool": np.dtype(bool),
    "bf16": np.dtype(ml_dtypes.bfloat16),
    **{f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}") for kind in "iuf" for bits in (16, 32, 64)},
    "i8": np.dtype("i1"),
    "u8": np.dtype("u1"),
}


def dtype_name(dtype: Any) -> str:
    for name, known in NUMPY_DTYPES.items():
        if known == dtype:
            return name
    raise Error(f"primfuse has no dtype for {dtype}")


def dense_array(value: Any) -> np.ndarray:
    """Row-major, aligned and in this machine's byte order. It is a copy only if it has to be."""
    if hasattr(value, "detach"):  # PyTorch's, whose numpy() knows no bfloat16.
        import torch

        value = value.detach().cpu()
        is_bfloat = value.dtype == torch.bfloat16
        value = (
            value.view(torch.uint16).numpy().view(ml_dtypes.bfloat16)
            if is_bfloat
            else value.numpy(force=True)
        )
    elif hasattr(value, "__dlpack__") and not hasattr(value, "__array__"):
        value = np.from_dlpack(value)
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise Error(f"not an array: {error}") from None
    return np.require(array, array.dtype.newbyteorder("=") if not array.dtype.isnative else None, ["C", "A"])


def array_of_numbers(numbers: Any, dtype: str) -> np.ndarray:
    """Python's numbers have no dtype of their own, so they take this one if it holds them."""
    array = dense_array(numbers)
    if array.dtype.kind not in "biuf":
        return array
    with np.errstate(invalid="ignore"):
        fitted = array.astype(NUMPY_DTYPES[dtype])
    return fitted if "f" in dtype or np.array_equal(fitted, array) else array
