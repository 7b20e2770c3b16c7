"""Compiles ONNX models, PyTorch modules and Python functions into native code.

@pf.kernel(x="f32[rows, d]", gain="f32[d]")
def norm(x, gain):
    return x * pf.rsqrt(pf.mean(x * x, axis=[-1], keepdim=True) + 1e-6) * gain

y = norm(x, gain)
norm.save("out")  # libnorm.a and norm.h
"""

from ._compile import compile as compile
from ._kernel import Kernel as Kernel
from ._kernel import kernel as kernel
from ._model import Model as Model
from ._native import Error as Error
from ._options import Options as Options
from ._tracing import Results as Results
from ._tracing import Tensor as Tensor
from ._tracing import cond as cond
from ._tracing import constant as constant
from ._tracing import dim as dim
from ._tracing import loop as loop
from .ops import *  # noqa: F403
