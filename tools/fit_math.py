#!/usr/bin/env python3
"""Fits the polynomials of generators/vector_math.cpp and f64_math.cpp, and writes their headers."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import mpmath as mp
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

FOLDER = Path(__file__).resolve().parents[1] / "generators"
HALF_LN2 = math.log(2) / 2 + 1e-4  # The margin covers a quotient that was rounded twice.


@dataclass(frozen=True)
class Table:
    name: str
    comment: str
    c_type: str
    values: Array


def nodes(low: float, high: float, count: int = 2000) -> Array:
    """Chebyshev nodes, which avoid the ends and the middle of the interval."""
    angles = (np.arange(count, dtype=np.float64) + 0.5) * math.pi / count
    return (low + high) / 2 - (high - low) / 2 * np.cos(angles)


def powers(x: Array, count: int) -> Array:
    return np.vander(x, count, increasing=True).astype(np.float64)


def minimax(basis: Array, wanted: Array, tolerance: Array) -> Array:
    """Minimizes max |basis @ c - wanted| / tolerance by Lawson's reweighted least squares."""
    scaled = basis / tolerance[:, None]
    norms = np.linalg.norm(scaled, axis=0)
    orthonormal, triangle = np.linalg.qr(scaled / norms)
    goal = wanted / tolerance
    start = orthonormal.T @ goal
    residual = goal - orthonormal @ start
    weights = np.ones_like(goal)
    for _ in range(400):
        weighted = orthonormal.T * weights
        step = np.linalg.solve(weighted @ orthonormal, weighted @ residual)
        weights = weights * np.abs(orthonormal @ step - residual)
        weights = weights / weights.max() + 1e-12
    return np.asarray(np.linalg.solve(triangle, start + step) / norms, np.float64)


def minimax_f32(basis: Array, wanted: Array, tolerance: Array) -> Array:
    """Rounds one coefficient at a time to f32, and lets the others make up for it."""
    rounded = []
    for column in range(basis.shape[1]):
        rounded.append(float(np.float32(minimax(basis[:, column:], wanted, tolerance)[0])))
        wanted = wanted - rounded[-1] * basis[:, column]
    return np.array(rounded)


def fit_exp(name: str, base: str, log_of_base: float, count: int) -> Table:
    r = nodes(-HALF_LN2, HALF_LN2) / log_of_base
    exact = np.exp(r * log_of_base)
    values = minimax_f32(powers(r, count) * r[:, None], exact - 1, exact)
    return Table(name, f"{base}^r = 1 + r P(r), where {base}^|r| <= sqrt(2).", "float", values)


def fit_expm1() -> Table:
    r = nodes(-HALF_LN2, HALF_LN2)
    values = minimax_f32(powers(r, 5) * (r * r)[:, None], np.expm1(r) - r, np.abs(np.expm1(r)))
    return Table("expm1", "e^r - 1 = r + r^2 P(r), where e^|r| <= sqrt(2).", "float", values)


def fit_log1p() -> Table:
    f = nodes(math.sqrt(0.5) - 1, math.sqrt(2) - 1)
    values = minimax_f32(powers(f, 8) * (f * f)[:, None], np.log1p(f) - f, np.abs(np.log1p(f)))
    return Table(
        "log1p", "log(1 + f) = f + f^2 P(f), where 1 + f is in [sqrt(1/2), sqrt(2)].", "float", values
    )


def fit_log2() -> Table:
    s = nodes(0, (math.sqrt(2) - 1) / (math.sqrt(2) + 1))
    exact = 2 * np.arctanh(s) / math.log(2)
    values = minimax(powers(s * s, 4) * s[:, None], exact, exact)
    return Table("log2", "log2(m) = s P(s^2), where s = (m - 1) / (m + 1).", "double", values)


def fit_sine() -> Table:
    turns = nodes(0, 0.2505)
    exact = np.sin(2 * math.pi * turns)
    values = minimax(powers(turns * turns, 5) * turns[:, None], exact, exact)
    return Table("sine", "sin(2 pi t) = t P(t^2), where |t| <= 1/4.", "double", values)


@dataclass(frozen=True)
class Saturating:
    """An odd function that rounds to 1 from `limit` on, to be fitted as a P(a) / (a P(a) + R(a))."""

    name: str
    function: Callable[[float], float]
    slope: float  # At 0.
    limit: float
    counts: tuple[int, int]  # The coefficients of P and of R, besides their constant terms.
    scale: float  # About R(0). It places P and R within their binades, and so sets their rounding errors.


def constant_terms(shape: Saturating) -> tuple[float, float]:
    """P(0) and R(0): two f32 whose ratio is very nearly the slope."""
    candidates = shape.scale + np.arange(32, dtype=np.float64) * 2.0**-23
    products = candidates * shape.slope
    best = np.abs(products.astype(np.float32) - products).argmin()
    return float(np.float32(products[best])), float(candidates[best])


def fit_saturating(shape: Saturating) -> list[Table]:
    """The error is linear in the coefficients once its denominator is taken from the previous round.

    Rounding at run time decides the worst case, so measure it over every input after any change.
    """
    a = nodes(0, shape.limit)
    # The tail aims a little below 1, and tightly, so that results reach 1 and never pass it.
    exact = np.minimum([shape.function(value) for value in a], 1 - 2e-8)
    tolerance = exact * np.where(exact > 1 - 1e-7, 0.4, 1)
    p0, r0 = constant_terms(shape)
    rising = powers(a, shape.counts[0]) * (a * a)[:, None]
    falling = powers(a, shape.counts[1]) * a[:, None]
    basis = np.hstack([rising * (1 - exact)[:, None], -falling * exact[:, None]])
    wanted = r0 * exact - p0 * a * (1 - exact)
    denominator = np.exp(2 * a)
    for _ in range(8):
        values = minimax(basis, wanted, tolerance * denominator)
        denominator = np.abs(r0 + p0 * a + np.hstack([rising, falling]) @ values)
    p, r = np.split(minimax_f32(basis, wanted, tolerance * denominator), [shape.counts[0]])
    comment = f"P of {shape.name}(a) = a P(a) / (a P(a) + R(a)), where 0 <= a <= the limit."
    return [
        Table(f"{shape.name}_rising", comment, "float", np.append(p0, p)),
        Table(f"{shape.name}_falling", "R of the same.", "float", np.append(r0, r)),
        Table(f"{shape.name}_limit", "Where the result is 1.", "float", np.array([shape.limit])),
    ]


def split_inverse_two_pi() -> Table:
    """Pi comes from Machin's formula, in fixed point."""
    precision, piece_bits = 320, 28

    def arctan_of_inverse(n: int) -> int:
        return sum(
            (-1 if k % 2 else 1) * ((1 << precision) // ((2 * k + 1) * n ** (2 * k + 1))) for k in range(80)
        )

    rest = (1 << 2 * precision) // (32 * arctan_of_inverse(5) - 8 * arctan_of_inverse(239))
    pieces = []
    for index in range(1, 6):
        dropped = precision - index * piece_bits
        pieces.append(rest >> dropped << dropped)
        rest -= pieces[-1]
    values = np.array([piece / (1 << precision) for piece in [*pieces, rest]])
    comment = f"Sums to 1 / (2 pi). All but the last have {piece_bits} bits, for exact products with an f32."
    return Table("inverse_two_pi", comment, "double", values)


@dataclass(frozen=True)
class Fit:
    """A polynomial for f64. `weight` is what its error is multiplied by, as a share of the result."""

    name: str
    comment: str
    count: int
    interval: tuple[float, float]
    function: Callable[[mp.mpf], mp.mpf]
    weight: Callable[[mp.mpf], mp.mpf]


def fit_f64(fit: Fit) -> Table:
    """Like minimax_f32. The residual is exact, so each round also mends the errors of the one before."""
    x = nodes(*fit.interval, count=400)
    points = [mp.mpf(value) for value in x]
    wanted = [fit.function(point) for point in points]
    tolerance = np.array([float(1 / abs(fit.weight(point))) for point in points])
    values = np.zeros(fit.count)

    def residual() -> Array:
        return np.array(
            [float(y - mp.polyval(list(values[::-1]), at)) for at, y in zip(points, wanted, strict=True)]
        )

    for column in [0, 0, *range(fit.count)]:
        values[column:] += minimax(powers(x, fit.count)[:, column:], residual(), tolerance)
    print(f"{fit.name}: {np.abs(residual() / tolerance).max() * 2**53:.4f} of a last place")
    return Table(fit.name, fit.comment, "double", values)


def pieces_of(name: str, what: str, value: mp.mpf, bits: int, count: int) -> Table:
    pieces = []
    for index in range(1, count):
        pieces.append(mp.floor(value * 2 ** (index * bits)) / 2 ** (index * bits))
        value -= pieces[-1]
    comment = f"Sums to {what}. All but the last are short, for exact products with a whole number."
    return Table(name, comment, "double", np.array([float(piece) for piece in [*pieces, value]]))


def f64_tables() -> list[Table]:
    mp.mp.prec = 200
    tanh_turn, erf_centre, erf_limit, erfc_centre, erfc_limit = 0.625, 1.5, 6.0, 2.0, 27.5
    ratio = (math.sqrt(2) - 1) / (math.sqrt(2) + 1) + 1e-4

    def of_root(function: Callable[[mp.mpf], mp.mpf]) -> Callable[[mp.mpf], mp.mpf]:
        return lambda square: function(mp.sqrt(square))

    def log_erfcx(a: mp.mpf) -> mp.mpf:
        return mp.log(mp.erfc(a)) + a * a

    def erfc_rest(t: mp.mpf) -> mp.mpf:
        a = erfc_centre * (1 + t) / (1 - t)
        return log_erfcx(a) + mp.log(1 + 2 * a)

    # fmt: off
    fits = [
        Fit("exp", "e^r = 1 + r + r^2 P(r), where e^|r| <= sqrt(2).", 11, (-HALF_LN2, HALF_LN2),
            lambda r: (mp.expm1(r) - r) / r**2, lambda r: r),
        Fit("log", "2 atanh(s) = 2 s + s^3 P(s^2).", 7, (0, ratio**2),
            of_root(lambda s: (2 * mp.atanh(s) - 2 * s) / s**3), lambda z: z / 2),
        Fit("precise_log", "2 atanh(s) = 2 s + 2/3 s^3 + s^5 P(s^2).", 8, (0, ratio**2),
            of_root(lambda s: (2 * mp.atanh(s) - 2 * s - 2 * s**3 / 3) / s**5), lambda z: 709 * z * z / 2),
        Fit("tanh", "tanh(a) = a + a^3 P(a^2), up to the turn.", 12, (0, tanh_turn**2),
            of_root(lambda a: (mp.tanh(a) - a) / a**3), lambda z: z),
        Fit("erf_near", "erf(a) = a + a P(a^2), up to 1.", 12, (0, 1),
            of_root(lambda a: mp.erf(a) / a - 1), lambda z: 1),
        Fit("erf_far", "erfc(a) = e^(P(a - centre) - a^2), from 1 to the limit.", 17,
            (1 - erf_centre, erf_limit - erf_centre),
            lambda t: log_erfcx(t + erf_centre), lambda t: max(mp.erfc(t + erf_centre), 1e-15)),
        Fit("erfc", "erfc(a) = e^(P(t) - a^2) / (1 + 2 a), where t = (a - centre) / (a + centre).", 25,
            ((0.5 - erfc_centre) / (0.5 + erfc_centre),
             (erfc_limit - erfc_centre) / (erfc_limit + erfc_centre)),
            erfc_rest, lambda t: 1),
        Fit("sine", "sin(r) = r + r^3 P(r^2), where |r| <= pi / 4.", 6, (0, 0.786**2),
            of_root(lambda r: (mp.sin(r) - r) / r**3), lambda z: z),
        Fit("cosine", "cos(r) = 1 - r^2 / 2 + r^4 P(r^2).", 6, (0, 0.786**2),
            of_root(lambda r: (mp.cos(r) - 1 + r * r / 2) / r**4), lambda z: z * z),
    ]
    constants = [
        ("tanh_turn", "Beyond it, tanh comes from exp.", tanh_turn),
        ("erf_centre", "Near the start of its interval, where errors count most.", erf_centre),
        ("erf_limit", "Where erf is 1.", erf_limit),
        ("erfc_centre", "Where t is 0.", erfc_centre),
        ("erfc_limit", "Where erfc is 0.", erfc_limit),
    ]
    # fmt: on
    return [
        pieces_of("ln2", "ln(2)", mp.ln(2), 42, 2),
        pieces_of("half_pi", "pi / 2", mp.pi / 2, 32, 4),
        *map(fit_f64, fits),
        *(Table(name, comment, "double", np.array([value])) for name, comment, value in constants),
    ]


def declaration(table: Table) -> str:
    def literal(value: float) -> str:
        return f"{value:.8e}f" if table.c_type == "float" else f"{value:.16e}"

    head = f"/// {table.comment}\ninline constexpr {table.c_type} {table.name}"
    if table.values.size == 1:
        return f"{head} = {literal(table.values[0])};\n"
    rows = "".join(f"    {literal(value)},\n" for value in table.values)
    return f"{head}[] = {{\n{rows}}};\n"


def write_header(path: Path, namespace: str, tables: list[Table]) -> None:
    path.write_text(
        "// Generated by tools/fit_math.py. Do not edit.\n#pragma once\n\n"
        "/// Polynomials list their constant term first.\n"
        f"namespace primfuse::{namespace} {{\n\n// clang-format off\n"
        + "\n".join(map(declaration, tables))
        + f"// clang-format on\n\n}}  // namespace primfuse::{namespace}\n"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--folder", type=Path, default=FOLDER)
    folder = parser.parse_args().folder
    tables = [
        fit_exp("exp", "e", 1, 5),
        fit_exp("exp2", "2", math.log(2), 5),
        fit_expm1(),
        fit_log1p(),
        fit_log2(),
        fit_sine(),
        split_inverse_two_pi(),
        *fit_saturating(Saturating("erf", math.erf, 2 / math.sqrt(math.pi), 3.94, (6, 6), 1.5)),
        *fit_saturating(Saturating("tanh", math.tanh, 1, 9.1, (6, 5), 1.75)),
    ]
    write_header(folder / "math_coefficients.h", "coefficients", tables)
    write_header(folder / "f64_coefficients.h", "f64_coefficients", f64_tables())


if __name__ == "__main__":
    main()
