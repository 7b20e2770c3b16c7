"""Libraries for WebAssembly, in Node and in a browser. tests/targets/platforms_test.cpp has more kernels."""

import functools
import http.server
import re
import threading
import unittest

import numpy as np
import onnx.parser
from system import AOT, PACKAGE, PROJECT, SystemTest
from user import ROOT

CLANG = "clang --target=wasm32-wasi"
NODE = "node", PACKAGE / "run_wasi.mjs"

TOO_LARGE = """#include "scale.h"
int main(void) {
  static float x[1], y[1];
  const scale_dims dims = {1, 1 << 30};
  return scale_run(&dims, &(scale_inputs){x}, &(scale_outputs){y}, NULL);
}"""


class Wasm(SystemTest):
    def test_two_models_through_cmake(self):
        self.build(PACKAGE / "wasm32-wasi.cmake", PROJECT, "-DMORE_LANGUAGES=CXX")
        self.call(*NODE, *self.folder.glob("build/caller*"))

    def test_kernels_of_each_kind(self):
        self.check_sample("--target", "wasm32", "--runner", " ".join(map(str, NODE)))

    def test_external_weights(self):
        self.check_external_weights("wasm32", CLANG, NODE)

    def test_a_module_may_share_its_memory(self):
        self.primfuse("compile", AOT / "lookup.pf", "-o", ".", "--target", "wasm32", "--cc-flag=-pthread")
        shared = "--shared-memory", "--max-memory=1048576", "--no-entry", "--allow-undefined"
        self.call("wasm-ld", *shared, "--export=lookup_run", "liblookup.a", "-o", "m.wasm")

    def test_no_bound_of_the_workspace_is_beyond_32_bits(self):
        model = self.write(
            "m.pf", "func m(x: f64[n, 1024]) -> (y) { y = cumsum(cumsum(x, axis=0), axis=1)[-1] }"
        )
        for rows, has_bound in ((1000, True), (1_000_000, False)):
            self.primfuse("compile", model, "-o", ".", "--target", "wasm32", f"--dim=n=1..{rows}")
            self.assertEqual("#define m_MAX_WORKSPACE_BYTES" in (self.folder / "m.h").read_text(), has_bound)

    def test_sizes_beyond_32_bits_are_refused(self):
        self.primfuse("compile", AOT / "scale.pf", "-o", ".", "--target", "wasm32")
        self.call(*CLANG.split(), self.write("main.c", TOO_LARGE), "libscale.a", "-o", "main.wasm")
        self.call(*NODE, "main.wasm", status=3)

    def test_one_kernel_is_a_small_module_of_vector_code_with_no_imports(self):
        self.primfuse(
            "compile",
            self.write("m.pf", "func m(x: f32[n, d]) -> (y) { y = softmax(x) }"),
            "-o",
            ".",
            "--target",
            "wasm32",
        )
        self.call(
            *CLANG.split(),
            "-mexec-model=reactor",
            "-s",
            "-Wl,--export=m_run,--export=malloc",
            "libm.a",
            "-o",
            "m.wasm",
        )
        self.assertLess((self.folder / "m.wasm").stat().st_size, 40_000)
        self.assertNotIn("IMPORT", self.call("llvm-objdump", "--headers", "m.wasm").stdout)
        self.assertIn(
            "f32x4.mul", self.primfuse("show", "m.pf", "--target", "wasm32", "--stage", "assembly").stdout
        )

    def test_the_page_of_the_example(self):
        """With a table of embeddings in the place of the model."""
        words = ["[UNK]", "[CLS]", "[SEP]", "a", "cat", "kit", "##ten", "."]
        table = np.random.default_rng(0).standard_normal((len(words), 384), "f")
        inputs = ", ".join(
            f"int64[batch_size, sequence_length] {name}"
            for name in ("input_ids", "attention_mask", "token_type_ids")
        )
        graph = (
            f"g ({inputs}) => (float[batch_size, sequence_length, 384] y) {{ y = Gather(table, input_ids) }}"
        )
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 20]> {graph}')
        model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
        onnx.save(model, self.folder / "model.onnx")
        self.write("vocab.txt", "\n".join(words))
        self.build(PACKAGE / "wasm32-wasi.cmake", ROOT / "examples/browser", f"-DMINILM_FOLDER={self.folder}")

        handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=self.folder / "build")
        server = self.enterContext(http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever).start()
        self.addCleanup(server.shutdown)
        browser = "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir=profile"
        offline = (
            "--disable-background-networking",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        )
        page = self.call(
            *browser,
            *offline,
            "--virtual-time-budget=60000",
            "--dump-dom",
            f"http://127.0.0.1:{server.server_port}/",
        )
        cat, kitten = (
            table[[1, 3, 4, 0, 0, 0, 0, 7, 2]].sum(0),
            table[[1, 3, 5, 6, 0, 0, 0, 0, 0, 7, 2]].sum(0),
        )
        score = re.search(r'id="scores"> *([\d.]+) +A kitten', page.stdout)
        self.assertTrue(score, page.stdout + page.stderr)
        self.assertAlmostEqual(
            float(score[1]), cat @ kitten / np.linalg.norm(cat) / np.linalg.norm(kitten), delta=0.006
        )


if __name__ == "__main__":
    unittest.main()
