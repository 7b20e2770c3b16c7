"""`compile`, for each kind of model."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from ._build import Build, Folder, Source
from ._model import Model
from ._native import Error
from ._options import Options


def _file_for(name: str, folder: Folder) -> Path:
    return folder.path / f"{re.sub(r'[^A-Za-z0-9_]', '_', name)[:100] or 'model'}.onnx"


def _saved(proto: Any) -> Source:
    folder = Folder()
    path = _file_for(proto.graph.name, folder)
    path.write_bytes(proto.SerializeToString())
    return Source(path, folder)


def _exported(module: Any, example: Sequence[Any] | Mapping[str, Any], dynamic_shapes: Any) -> Source:
    import torch

    folder = Folder()
    path = _file_for(type(module).__name__, folder)
    ordered, named = ((), dict(example)) if isinstance(example, Mapping) else (tuple(example), {})
    try:
        # The exporter would take a tensor that is given twice for one input.
        ordered, named = torch.utils._pytree.tree_map_only(torch.Tensor, torch.clone, (ordered, named))
        # Its optimizer would fold, merge and rename the weights, which `grad` and `keep_wide` name.
        torch.onnx.export(
            module,
            ordered,
            path,
            kwargs=named,
            dynamic_shapes=dynamic_shapes,
            dynamo=True,
            optimize=False,
            verbose=False,
        )
    except (ImportError, torch.onnx.OnnxExporterError) as error:
        raise Error(f"PyTorch cannot export this module: {error}") from error
    return Source(path, folder)


def compile(
    model: Any, *, example: Any = None, dynamic_shapes: Any = None, **options: Unpack[Options]
) -> Model:
    """Compiles a path, an onnx.ModelProto, a torch.nn.Module, or a kernel with other options.

    A module needs `example`: its arguments, as a tuple or a dict. `dynamic_shapes` is that of torch.export.
    """
    is_module = hasattr(model, "named_parameters")
    if is_module == (example is None) or (dynamic_shapes and not is_module):
        raise Error("a torch.nn.Module needs `example`, and no other model takes it or `dynamic_shapes`")
    if is_module:
        source = _exported(
            model, example if isinstance(example, tuple | list | Mapping) else (example,), dynamic_shapes
        )
    elif isinstance(model, Model):
        source = model._build.source
    elif isinstance(model, str | os.PathLike):
        source = Source(model)
    elif hasattr(model, "opset_import") and hasattr(model, "graph"):
        source = _saved(model)
    else:
        raise Error(
            f"cannot compile a {type(model).__name__}: give a path, a ModelProto, a module or a kernel"
        )
    build = Build(source, options)
    build.compile()
    return Model(build)
