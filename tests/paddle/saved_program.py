"""Writes programs and parameters in the format of paddle.jit.save, without Paddle."""

import contextlib
import json
import math
import struct

import numpy as np

DTYPE_NAMES = {"f32": "float32", "f64": "float64", "i32": "int32", "i64": "int64", "bool": "bool"}
DTYPE_CODES = {"int32": 2, "int64": 3, "float32": 5, "float64": 6}


def type_of(text):
    """From "f32 -1 4", or a list of such."""
    if isinstance(text, list):
        return {"#": "0.t_vec", "D": [type_of(item) for item in text]}
    dtype, *dims = text.split()
    return {"#": "0.t_dtensor", "D": [{"#": f"0.t_{dtype}"}, [int(dim) for dim in dims], "NCHW", [], 0]}


def varint(value):
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value // 128)


def record(array):
    description = b"\x08" + varint(DTYPE_CODES[array.dtype.name])
    description += b"".join(b"\x10" + varint(extent) for extent in array.shape)
    return struct.pack("<IQIi", 0, 0, 0, len(description)) + description + array.tobytes()


class Program:
    def __init__(self, version=1):
        self.version = version
        self.ops = []
        self.parameters = {}
        self.last_id = 0
        self.last_argument = 0

    def attribute(self, value):
        """Later versions of the format have wider numbers."""
        bits = 32 if self.version == 1 else 64
        if isinstance(value, list):
            return {"#": "0.a_array", "D": [self.attribute(item) for item in value]}
        if value in DTYPE_NAMES:
            return {"#": "1.a_dtype", "D": DTYPE_NAMES[value]}
        if isinstance(value, float) and math.isinf(value):
            return {"#": f"0.a_f{bits}", "VD": "INF" if value > 0 else "-INF"}
        kind = {bool: "bool", int: f"i{bits}", float: f"f{bits}", str: "str"}[type(value)]
        return {"#": f"0.a_{kind}", "D": value}

    def result(self, type_):
        self.last_id += 1
        return {"%": self.last_id, "TT": type_of(type_)}

    def op(self, op, operands, *types, regions=(), **attributes):
        """Gives the id of the result, or of each of several."""
        results = [self.result(type_) for type_ in types]
        self.ops.append(
            {
                "#": op if "." in op else f"1.{op}",
                "I": [{"%": operand} for operand in operands],
                "O": results,
                "A": [{"N": name, "AT": self.attribute(value)} for name, value in attributes.items()],
                "regions": list(regions),
            }
        )
        ids = [result["%"] for result in results]
        return ids[0] if len(ids) == 1 else ids

    def data(self, name, type_):
        return self.op("data", [], type_, name=name)

    def parameter(self, name, array):
        self.parameters[name] = array
        result = self.result(" ".join(["f32", *map(str, array.shape)]))
        self.ops.append({"#": "p", "A": [0, 1, 1, name], "O": result})
        return result["%"]

    def unsaved_parameter(self, name):
        result = self.result("ui8")
        self.ops.append({"#": "p", "A": [0, 1, 1, name], "O": result, "OA": [0, 1, 0]})
        return result["%"]

    def full(self, value, dtype="f32"):
        return self.op("full", [], f"{dtype} 1", shape=[1], value=float(value), dtype=dtype)

    def ints(self, *values):
        return self.op("full_int_array", [], f"i64 {len(values)}", value=list(values), dtype="i64")

    def fetch(self, value, name="y"):
        self.op("fetch", [value], name=name)

    @contextlib.contextmanager
    def region(self, regions, *types):
        """Adds a region to the list, and gives the ids of its arguments."""
        outer, self.ops = self.ops, []
        ids = [self.last_argument - 1 - position for position in range(len(types))]
        self.last_argument -= len(types)
        yield ids
        arguments = [{"#": id_, "TT": type_of(type_)} for id_, type_ in zip(ids, types, strict=True)]
        regions.append({"blocks": [{"args": arguments, "ops": self.ops}]})
        self.ops = outer

    def save(self, path):
        program = {"regions": [{"blocks": [{"args": [], "ops": self.ops}]}]}
        path.write_text(
            json.dumps({"base_code": {"magic": "pir", "version": self.version}, "program": program})
        )
        if self.parameters:
            records = (record(np.asarray(array)) for _, array in sorted(self.parameters.items()))
            path.with_suffix(".pdiparams").write_bytes(b"".join(records))
