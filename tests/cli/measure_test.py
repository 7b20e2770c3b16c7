"""bench and tune, through the command that PRIMFUSE names. Nothing here depends on how fast anything is."""

import json
import os
import re
import signal
import subprocess
import tempfile
import unittest
from pathlib import Path

import numpy as np

MODEL = """func f(x: f32[n, 64], w: f32[64, 48]) -> (y) {
  y = for i in 3 with h = matmul(x, w) { yield h * 0.5 + 1 }
}"""


class Measure(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        (self.folder / "f.pf").write_text(MODEL)
        (self.folder / "map.pf").write_text("func f(x: f32[n]) -> (y) { y = x * x }")

    def primfuse(self, *arguments, status=0):
        command = [os.environ["PRIMFUSE"], *arguments]
        outcome = subprocess.run(command, cwd=self.folder, capture_output=True, text=True)
        self.assertEqual(outcome.returncode, status, outcome.stderr)
        return outcome

    def kernel_and_variant(self, model):
        driver = self.primfuse("show", model, "--stage=driver").stdout
        return re.search(r"f_k(\w{16})_(\w+)", driver).groups()

    def test_bench_counts_each_kernels_calls_bytes_and_flops(self):
        np.save(self.folder / "x.npy", np.ones((10, 64), np.float32))
        report = json.loads(self.primfuse("bench", "f.pf", "--input=x=x.npy", "--threads=1", "--json").stdout)
        self.assertEqual(report["context"]["model"], "f at n = 10")
        expected = {
            "f/k0/auto": (1, 4 * (640 + 64 * 48 + 480), 2 * 640 * 48),
            "f/k1/auto": (3, 3 * 8 * 480, 3 * 2 * 480),
        }
        expected["f/whole/auto"] = tuple(np.sum(list(expected.values()), 0))
        self.assertEqual([row["name"] for row in report["benchmarks"]], list(expected))
        for row in report["benchmarks"]:
            seconds = row["real_time"] * 1e-6
            got = row["calls"], row["bytes_per_second"] * seconds, row["flops_per_second"] * seconds
            np.testing.assert_allclose(got, expected[row["name"]])

    def test_bench_counts_an_integer_dot_with_blocks_and_its_weights_as_stored(self):
        random = np.random.default_rng(0)
        np.save(self.folder / "w.npy", random.integers(0, 16, (256, 128), np.uint8))
        np.save(self.folder / "s.npy", random.random((8, 128), np.float32))
        (self.folder / "q.pf").write_text("""func f(x: f32[1, 256]) -> (y) {
          w = dequantize_linear(load("w.npy"), load("s.npy"), axis=0, block_size=32)
          y = matmul(round_to_int8(x, 32), w) }""")
        report = json.loads(self.primfuse("bench", "q.pf", "--threads=1", "--json").stdout)
        self.assertGreater(report["context"]["peak_int8_ops_per_second"], 0)
        self.assertGreater(report["context"]["read_bytes_per_second"], 0)
        dot = report["benchmarks"][-2]
        got = [
            dot[f"{key}_per_second"] * dot["real_time"] * 1e-6 for key in ("integer_ops", "flops", "bytes")
        ]
        # Each block of a column has a product of two scales and a multiply-add. A code is half a byte.
        np.testing.assert_allclose(
            got, [2 * 256 * 128, 3 * 8 * 128, 256 * 128 / 2 + 256 + 4 * (8 * 128 + 8 + 128)], rtol=0.01
        )

    def test_bench_ranks_the_kernels_by_the_time_that_they_lose(self):
        text = self.primfuse("bench", "f.pf", "--hint=n=2", "--threads=1").stdout
        summary = text.partition("the least times add up to ")[2]
        losses = [float(line.split()[2]) for line in summary.splitlines()[1:]]
        self.assertGreater(float(summary.split()[0]), 0)
        self.assertGreater(len(losses), 0)
        self.assertEqual(losses, sorted(losses, reverse=True))

    def test_bench_sets_schedules_side_by_side(self):
        table = self.primfuse("bench", "map.pf", "--hint=n=1000", "--schedule=auto,mullapudi2016").stdout
        self.assertRegex(table, r"auto us +mullapudi2016 us.*\nk0 +map +1 +[\d.]+ +[\d.]+ ")
        self.primfuse("bench", "map.pf", "--schedule=auto,best", status=2)

    def test_bench_marks_what_a_schedule_left_to_auto(self):
        (self.folder / "scan.pf").write_text(
            'func f(x: f32[n]) -> (y, z) { y = prim.scan(x, "add", 0)  z = -x }'
        )
        bench = "bench", "scan.pf", "--hint=n=1000", "--schedule=auto,mullapudi2016"
        table = self.primfuse(*bench).stdout
        self.assertRegex(table, r"scan +1 +[\d.]+ +[\d.]+\* ")
        self.assertRegex(table, r"map +1 +[\d.]+ +[\d.]+ ")
        self.assertRegex(table, r"whole +2 +[\d.]+ +[\d.]+\* .*\n\n\* fallback")
        rows = json.loads(self.primfuse(*bench, "--json").stdout)["benchmarks"]
        self.assertEqual([row["fallback"] for row in rows], [0, 0, 0, 1, 0, 1])

    def test_each_autoscheduler_takes_packed_weights_rows_and_many_views(self):
        np.save(self.folder / "w.npy", np.random.default_rng(0).random((96, 128), np.float32))
        (self.folder / "layer.pf").write_text("""func f(x: f32[96, 64], c: f32[64, 1, 32]) -> (y) {
          h = reshape(softmax(matmul(x, load("w.npy"), transpose_x=true)), [64, 4, 32])
          p, q = split_with_num(h, 2, axis=2)
          y = h * c + concat([-q, p], axis=2) * c }""")
        rows = json.loads(self.primfuse("bench", "layer.pf", "--schedule=all", "--json").stdout)["benchmarks"]
        self.assertEqual(
            {row["name"].split("/")[-1] for row in rows}, {"auto", "adams2019", "mullapudi2016", "li2018"}
        )
        self.assertEqual([row["name"] for row in rows if row["fallback"]], [])

    def test_bench_marks_a_schedule_that_declines_the_size(self):
        kernel, variant = self.kernel_and_variant("map.pf")
        (self.folder / "t").write_text(
            f"primfuse-tuning 1\n{variant} {kernel} schedule=adams2019 sizes=4096\n"
        )
        for size, fallback in ((4096, 0), (2, 1)):
            report = json.loads(
                self.primfuse("bench", "map.pf", f"--hint=n={size}", "--tuning=t", "--json").stdout
            )
            self.assertEqual([row["fallback"] for row in report["benchmarks"]], [fallback, fallback, 0, 0])

    def test_a_build_replays_a_tuning_file_however_it_was_saved(self):
        kernel, variant = self.kernel_and_variant("f.pf")
        text = f"primfuse-tuning 1\n\n{variant}\t{kernel} schedule=auto tile_rows=2 tile_columns=32  # note\n"
        (self.folder / "t").write_text(text, "utf-8-sig", newline="\r\n")
        plain, tuned = (self.primfuse("show", "f.pf", "--stage=schedule", *f) for f in ((), ("--tuning=t",)))
        self.assertNotEqual(plain.stdout, tuned.stdout)
        self.assertEqual(tuned.stderr, "")
        x, w = (np.random.default_rng(0).random(shape, np.float32) for shape in ((7, 64), (64, 48)))
        for name, value in {"x": x, "w": w, "y": x @ w / 8 + 1.75}.items():
            np.save(self.folder / f"{name}.npy", value)
        self.primfuse("run", "f.pf", "--tuning=t", "--input=x=x.npy", "--input=w=w.npy", "--expect=y=y.npy")

    def test_entries_for_others_are_skipped_with_a_warning(self):
        kernel, variant = self.kernel_and_variant("map.pf")
        (self.folder / "t").write_text(
            f"primfuse-tuning 1\nsve {kernel} interleave=2\n{variant} 00 interleave=2\n"
        )
        outcome = self.primfuse("show", "map.pf", "--stage=schedule", "--tuning=t")
        self.assertEqual(outcome.stdout, self.primfuse("show", "map.pf", "--stage=schedule").stdout)
        self.assertIn("the variant sve", outcome.stderr)
        self.assertIn("kernels that this model lacks", outcome.stderr)

    def test_a_bad_tuning_file_is_named_and_never_overwritten(self):
        for text, message in (
            ("", "t: is empty"),
            ("primfuse-tuning 2", 't:1: has the version "2"'),
            ("primfuse-tuning 1\navx2 00 tile_rows=99", "t:2: tile_rows must be one of"),
            ("primfuse-tuning 1\navx2 00 rows=4", "t:2: no setting"),
            (MODEL, "t:1: a tuning file starts with"),
        ):
            (self.folder / "t").write_text(text)
            self.assertIn(message, self.primfuse("show", "map.pf", "--tuning=t", status=1).stderr)
            self.primfuse("tune", "map.pf", "-o", "t", status=1)
            self.assertEqual((self.folder / "t").read_text(), text)

    def test_tune_keeps_other_entries_and_writes_what_a_build_reads(self):
        other = "sve 00 schedule=auto interleave=2  # from another machine\n"
        (self.folder / "t").write_text("primfuse-tuning 1\n" + other)
        outcome = self.primfuse("tune", "map.pf", "--hint=n=4096", "--budget=3", "-o", "t")
        self.assertRegex(outcome.stdout, r"^\d+ candidates made [01] of 1 kernels faster")
        self.assertNotIn("other results", outcome.stderr)
        self.assertIn(other, (self.folder / "t").read_text())
        self.primfuse("compile", "map.pf", "--target=host", "--tuning=t", "-o", "out")

    def test_tune_survives_an_interrupt(self):
        command = [os.environ["PRIMFUSE"], "tune", "f.pf", "--budget=1000", "-o", "t"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        with subprocess.Popen(command, cwd=self.folder, text=True, start_new_session=True, **pipes) as tuner:
            self.assertIn("tuning f", tuner.stderr.readline())
            os.killpg(tuner.pid, signal.SIGINT)
            self.assertIn("interrupted", tuner.communicate()[0])
        self.assertEqual(tuner.returncode, 0)
        self.primfuse("show", "f.pf", "--tuning=t")


if __name__ == "__main__":
    unittest.main()
