"""The backend of torch.compile, and primfuse.compile of a module, against PyTorch itself."""

import copy
import logging
import unittest

import primfuse as pf
import torch
import torch.nn.functional as F
from primfuse._aten import RENAMED, SAME
from primfuse.torch_backend import backend
from torch import nn
from torch.testing import assert_close

torch.manual_seed(0)
X, K = torch.randn(4, 6), torch.tensor([[3, 0, 1], [2, 2, -1]])
IMAGE = torch.randn(2, 3, 9, 8)


class Kept(logging.Handler):
    """What the backend has left to PyTorch."""

    def __init__(self):
        super().__init__()
        self.messages = []

    def emit(self, record):
        self.messages.append(record.getMessage())


class Backend(unittest.TestCase):
    def setUp(self):
        torch.compiler.reset()
        log, handler = logging.getLogger("primfuse"), Kept()
        log.setLevel(logging.INFO)
        log.addHandler(handler)
        self.addCleanup(log.removeHandler, handler)
        self.kept = handler.messages

    def check(self, function, *inputs, is_whole=True, **settings):
        got = torch.compile(function, backend=backend, fullgraph=True)(*inputs)
        assert_close(got, function(*inputs), equal_nan=True, **settings)
        self.assertEqual(not self.kept, is_whole, self.kept)

    def test_elementwise_ops(self):
        def each(x, y, i, j):
            results = {}
            for name in [
                *SAME.split(),
                "eq",
                "ne",
                "lt",
                "le",
                "gt",
                "ge",
                "mul",
                "pow",
                "add",
                "sub",
                "div",
                "sign",
            ]:
                op = getattr(torch.ops.aten, name)
                count = arity[name]
                operands = (x > 0, x, y) if name == "where" else (i, j) if "bitwise" in name else (x, y)
                results[name] = op(*operands[:count])
            return results

        overloads = {name: getattr(torch.ops.aten, name) for name in [*RENAMED, "add", "sub", "div", "sign"]}
        schemas = {
            name: getattr(op, "Tensor", None) or getattr(op, "default", None)
            for name, op in overloads.items()
        }
        arity = {
            name: sum(str(a.type) == "Tensor" for a in op._schema.arguments)
            for name, op in schemas.items()
            if op
        }
        arity |= {"where": 3, "pow": 2}
        special = torch.tensor([0.0, -0.0, 1, float("nan"), float("inf"), -2.5])
        self.check(each, torch.cat([X, special[None]]), X[0], K, K[0])

    def test_dtypes_promote(self):
        def mixed(x, k, half):
            flags = k > 0.5
            results = [
                k / 2,
                k * 0.5,
                flags + 1,
                flags.sum(),
                k.int().sum(0),
                k + x[:2, :3].double(),
                k**2,
                k % 3,
            ]
            return [
                *results,
                half * 0.1,
                half + x,
                torch.where(flags, k, 0.5),
                x.to(torch.int32),
                flags & (k < 3),
                k.sqrt(),
            ]

        self.check(mixed, X, K, X.bfloat16())

    def test_halves_compare_as_halves(self):
        self.check(lambda x: (x == 0.1, x >= 0.1, x > 0.1), torch.tensor([0.1, 0.2]).half())

    def test_negative_indices_are_refused_where_pytorch_does(self):
        self.assertRaisesRegex(pf.Error, "index", torch.compile(F.embedding, backend=backend), K, X)

    def test_shapes_and_reductions(self):
        def moved(x, k):
            copied = x.clone()
            copied[1:3, ::2] = x[:2, :3]
            parts = [
                x.T[1::2],
                x[-1],
                x[k],
                x[:, k[0]],
                x.flip(0),
                x.repeat(2, 1),
                x[:, None].expand(-1, 2, -1),
            ]
            parts += [*x.split([2, 4], 1), x.view(2, 1, 12).squeeze(), F.pad(x, [1, -1], value=3), copied]
            parts += [
                torch.cat([x, x], 1),
                x.gather(1, k.abs()),
                F.embedding(k.abs(), x),
                x.index_select(1, k[0]),
            ]
            parts += [
                x.sum(),
                x.mean(0, True),
                x.prod(1),
                x.amax(1),
                x.min(),
                x.var(0),
                x.cumsum(1),
                x.argmax(1),
            ]
            parts += [
                x.argmin(),
                (x > 1).any(1),
                torch.arange(1, 7, 2),
                torch.full_like(x, 2),
                x.clamp(-1, 0.5),
            ]
            return [part + 1 for part in parts]

        self.check(moved, X, K)

    def test_layers(self):
        layers = [
            nn.Conv2d(3, 4, 3, 1, 1),
            nn.BatchNorm2d(4),
            nn.ReLU6(),
            nn.MaxPool2d(3, 2, 1, ceil_mode=True),
        ]
        layers += [
            nn.ConvTranspose2d(4, 6, 3, 2, 1, 1, 2),
            nn.GroupNorm(2, 6),
            nn.AvgPool2d(3, 1, 1),
            nn.LeakyReLU(),
        ]
        layers += [nn.AdaptiveAvgPool2d(3), nn.Flatten(), nn.Linear(54, 5), nn.GELU("tanh"), nn.LogSoftmax(1)]
        with torch.no_grad():
            self.check(
                nn.Sequential(*layers).eval(), IMAGE.to(memory_format=torch.channels_last), check_stride=True
            )

    def test_attention_at_any_length(self):
        def attend(x):
            heads = x.view(1, -1, 2, 3).transpose(1, 2)
            y = (
                F.scaled_dot_product_attention(heads, heads, heads, is_causal=True)
                .transpose(1, 2)
                .reshape(-1, 6)
            )
            return F.layer_norm(y, [6]) / x.shape[0] + torch.arange(x.shape[0])[:, None]

        compiled = torch.compile(attend, backend=backend, fullgraph=True)
        for rows in (4, 7, 11):
            x = torch.randn(rows, 6)
            assert_close(compiled(x), attend(x))
        self.assertEqual(self.kept, [])

    def test_training(self):
        ours = nn.Sequential(
            nn.TransformerEncoderLayer(6, 2, 16, 0, "gelu"), nn.BatchNorm1d(6), nn.Linear(6, 3)
        )
        theirs = copy.deepcopy(ours)
        for model, run in ((ours, torch.compile(ours, backend=backend)), (theirs, theirs)):
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            for rows in (4, 4, 3):
                optimizer.zero_grad()
                F.cross_entropy(run(X[:rows]), torch.arange(rows) % 3).backward()
                optimizer.step()
        assert_close(ours.state_dict(), theirs.state_dict(), rtol=1e-4, atol=1e-4)

    def test_the_rest_stays_in_pytorch(self):
        def mixed(x):
            spectrum = torch.fft.rfft(x.tanh()).abs()
            return torch.lgamma(spectrum + 1).T.contiguous().view(-1) * 2, (x * 3).round()

        self.check(mixed, X, is_whole=False)

    def test_views_and_mutations_keep_their_meaning(self):
        def change(x):
            x.mul_(2)
            y = x + 1
            return x[0], y, y.T

        x = X.clone()
        row, y, turned = torch.compile(change, backend=backend)(x)
        assert_close(x, X * 2)
        self.assertEqual((row.data_ptr(), y.data_ptr()), (x.data_ptr(), turned.data_ptr()))


class Modules(unittest.TestCase):
    def test_a_module_compiles_with_an_open_dim(self):
        module = nn.Sequential(nn.Linear(6, 8), nn.GELU()).eval()
        model = pf.compile(module, example=(X,), dynamic_shapes=({0: "rows"},))
        x = torch.randn(6, 9, requires_grad=True).T
        assert_close(torch.from_dlpack(model(x)), module(x).detach())
        self.assertRaisesRegex(pf.Error, "needs `example`", pf.compile, module)
        assert_close(torch.from_dlpack(model(torch._neg_view(X))), module(-X).detach())

    def test_each_parameter_has_its_own_gradient(self):
        layers = (
            nn.Conv2d(3, 4, 3),
            nn.BatchNorm2d(4, 0.5),
            nn.LayerNorm(6),
            nn.Linear(6, 6),
            nn.LayerNorm(6),
            nn.Tanh(),
        )
        module = nn.Sequential(*layers).eval()
        names, parameters = zip(*module.named_parameters(), strict=True)
        model = pf.compile(module, example=(IMAGE,), grad=names)
        got = dict(zip(model.outputs, model(IMAGE), strict=True))
        for name, want in zip(names, torch.autograd.grad(module(IMAGE).sum(), parameters), strict=True):
            assert_close(torch.from_dlpack(got[f"{name}.grad"]), want, rtol=1e-3, atol=1e-3)


if __name__ == "__main__":
    unittest.main()
