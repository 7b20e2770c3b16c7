"""Quantized models, as they are published or as ONNX Runtime's tools write them.

Each file is fetched or made on first use, and kept in $XDG_CACHE_HOME/primfuse-peers.
"""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from .engines import ort_session
from .library import Library, aligned_copy, graph_inputs
from .models import Feed, peer_calls, race
from .results import Row

MINILM = "Xenova/all-MiniLM-L6-v2"


def _kept(name: str, make: Callable[[Path], object]) -> Path:
    path = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "primfuse-peers", f"{name}.onnx")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(".part.onnx")
        make(unfinished)
        unfinished.rename(path)
    return path


def _download(repository: str, file: str) -> str:
    import huggingface_hub

    return str(huggingface_hub.hf_hub_download(repository, file))


def _sentence() -> Feed:
    ids = np.random.default_rng(1).integers(1000, 20000, (1, 128))
    ids[0, [0, -1]] = 101, 102  # [CLS] and [SEP]
    return {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}


def _picture() -> Feed:
    tiles = np.random.default_rng(1).uniform(-2, 2, (1, 3, 14, 14))
    return {"x": np.kron(tiles, np.ones((16, 16))).astype(np.float32)}


def _minilm() -> Path:
    return _kept("minilm", lambda to: shutil.copy(_download(MINILM, "onnx/model.onnx"), to))


def _minilm_int8() -> Path:
    return _kept("minilm_int8", lambda to: shutil.copy(_download(MINILM, "onnx/model_quantized.onnx"), to))


def _minilm_int4() -> Path:
    def make(to: Path) -> None:
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        # Level 4 lets an engine round the activations to 8 bits.
        quantizer = MatMulNBitsQuantizer(str(_minilm()), block_size=32, is_symmetric=True, accuracy_level=4)
        quantizer.process()
        onnx.save(quantizer.model.model, to)

    return _kept("minilm_int4", make)


def _resnet() -> Path:
    def make(to: Path) -> None:
        import safetensors.torch
        import torch
        import torchvision

        network = torchvision.models.resnet18().eval()
        weights = _download("timm/resnet18.a1_in1k", "model.safetensors")
        network.load_state_dict(safetensors.torch.load_file(weights))
        example = (torch.from_numpy(_picture()["x"]),)
        torch.onnx.export(network, example, to, input_names=["x"], opset_version=17, dynamo=False)

    return _kept("resnet18", make)


class _Calibration:
    def __init__(self, feed: Feed) -> None:
        self._feeds = [feed]

    def get_next(self) -> Feed | None:
        return self._feeds.pop() if self._feeds else None


def _resnet_qdq() -> Path:
    def make(to: Path) -> None:
        from onnxruntime.quantization import QuantType, quantize_static

        data = _Calibration(_picture())
        quantize_static(_resnet(), to, data, per_channel=True, activation_type=QuantType.QUInt8)

    return _kept("resnet18_qdq", make)


@dataclass(frozen=True)
class QuantizedModel:
    name: str
    file: Callable[[], Path]
    original: Callable[[], Path]  # In f32. Its result is the reference.
    feed: Callable[[], Feed]
    tolerance: float  # Above the error that quantizing itself makes.
    quantize: str | None = None  # If set, primfuse takes the original, with this for --quantize.

    def measure(self) -> Row:
        source = onnx.load(self.original() if self.quantize else self.file())
        feed = {name: aligned_copy(array) for name, array in self.feed().items()}
        row, calls = Row("quantized", self.name), peer_calls(self.file(), feed)
        try:
            library = Library(source, {}, ["--quantize", self.quantize] if self.quantize else [])
            calls["primfuse"] = library.bind([feed[value.name] for value in graph_inputs(source)])
        except RuntimeError as error:
            row.errors["primfuse"] = str(error)[:300]
        return race(row, calls, ort_session(str(self.original()), {}).run(None, feed), self.tolerance)


QUANTIZED_MODELS = [
    QuantizedModel("minilm_int8", _minilm_int8, _minilm, _sentence, 0.4),
    QuantizedModel("minilm_int4", _minilm_int4, _minilm, _sentence, 0.4),
    QuantizedModel("resnet18_qdq", _resnet_qdq, _resnet, _picture, 0.15),
    QuantizedModel("minilm_to_int8", _minilm_int8, _minilm, _sentence, 0.4, "int8"),
    QuantizedModel("resnet18_to_int8", _resnet_qdq, _resnet, _picture, 0.15, "int8"),
]
