"""The ops of ai.onnx.ml."""

import unittest

import numpy as np
from beside_runtime import RANDOM, BesideRuntime, f32, i64, node_model, normal
from onnx.numpy_helper import from_array

MODES = ["BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE", "BRANCH_GT", "BRANCH_EQ", "BRANCH_NEQ"]


def rows(count=9):
    return normal(count, 4), "n _"


def listed(*shape):
    return normal(*shape).ravel().tolist()


def random_forest(kind, trees, depth, targets_of, modes=MODES, weight=normal):
    """Ragged trees, whose thresholds are whole so that rows meet them exactly."""
    nodes, leaves = [], []
    for tree in range(trees):
        levels = [0]
        for node, level in enumerate(levels):
            is_leaf = level == depth or (node % 2 and RANDOM.random() < depth / 12)
            mode = "LEAF" if is_leaf else str(RANDOM.choice(modes))
            children = (0, 0) if is_leaf else (len(levels), len(levels) + 1)
            test = RANDOM.integers(4), float(RANDOM.integers(-1, 2)), RANDOM.integers(2)
            nodes.append((tree, node, mode, *children, *test))
            if is_leaf:
                leaves += [(tree, node, target, float(weight())) for target in targets_of(tree)]
            else:
                levels += [level + 1] * 2
    names = "treeids nodeids modes truenodeids falsenodeids featureids values missing_value_tracks_true"
    names = [f"nodes_{name}" for name in names.split()]
    names += [f"{kind}_{name}" for name in ("treeids", "nodeids", "ids", "weights")]
    return dict(zip(names, [*zip(*nodes, strict=True), *zip(*leaves, strict=True)], strict=True))


def rows_with_gaps():
    x = (normal(70, 4) * 2).round() / 2
    x[RANDOM.random(x.shape) < 0.1] = np.nan
    x[:2] = [[np.inf], [-np.inf]]
    return x, "n _"


class Classical(BesideRuntime):
    def check_op(self, op, *operands, **attributes):
        self.check_node(f"ai.onnx.ml.{op}", *operands, **attributes)

    def test_features(self):
        self.check_op("Scaler", rows(), offset=listed(4), scale=listed(4))
        for norm in ("MAX", "L1", "L2"):
            self.check_op("Normalizer", (f32([[0, 0], [-3, 1], [-2, -1]]), "n _"), norm=norm)
        self.check_op("Binarizer", rows(), threshold=0.3)
        self.check_op(
            "Imputer", rows_with_gaps(), imputed_value_floats=listed(4), replaced_value_float=np.nan
        )
        self.check_op("ArrayFeatureExtractor", rows(), i64([[3], [0]]))
        self.check_op("FeatureVectorizer", rows(), rows(), inputdimensions=[2, 5])
        self.check_op("OneHotEncoder", (i64([[4], [1], [7]]), "n _"), cats_int64s=[1, 4, 9])
        keys = {"keys_int64s": [9, -4, 2, 7, 3], "values_floats": listed(5), "default_float": 0.5}
        self.check_op("LabelEncoder", (np.arange(-6, 12), "n"), **keys)

    def test_linear_models(self):
        self.check_op("LinearRegressor", rows(), targets=2, coefficients=listed(8), intercepts=listed(2))
        for transform in ("NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO"):
            weights = {"coefficients": listed(12), "intercepts": listed(3), "post_transform": transform}
            self.check_op("LinearClassifier", rows(), outputs="ly", classlabels_ints=[5, 3, 9], **weights)
        weights = {"coefficients": listed(4), "intercepts": [0.1]}
        self.check_op("LinearClassifier", rows(), outputs="ly", classlabels_ints=[5, 3], **weights)

    def test_support_vector_machines(self):
        vectors = {"support_vectors": listed(6, 4), "kernel_params": [0.3, 0.5, 3.0]}
        for kernel in ("LINEAR", "POLY", "RBF", "SIGMOID"):
            weights = {"coefficients": listed(6), "rho": [0.2], "kernel_type": kernel}
            self.check_op("SVMRegressor", rows(), n_supports=6, **vectors, **weights)
        for counts in ([2, 4], [1, 3, 2]):
            pairs = len(counts) * (len(counts) - 1) // 2
            model = vectors | {"vectors_per_class": counts, "classlabels_ints": [7, 2, 4][: len(counts)]}
            model |= {"coefficients": listed(len(counts) - 1, 6), "rho": listed(pairs), "kernel_type": "RBF"}
            self.check_op("SVMClassifier", rows(), outputs="ly", **model)
            self.check_op(
                "SVMClassifier", rows(), outputs="ly", prob_a=listed(pairs), prob_b=listed(pairs), **model
            )

    def test_tree_regressors(self):
        for function, depth, targets_of in (
            ("SUM", 4, lambda tree: [tree % 2]),
            ("AVERAGE", 9, lambda tree: [0, 1]),
            ("MIN", 2, lambda tree: [tree % 2]),
            ("MAX", 2, lambda tree: [0, 1]),
        ):
            forest = random_forest("target", 11, depth, targets_of) | {"aggregate_function": function}
            self.check_op(
                "TreeEnsembleRegressor", rows_with_gaps(), n_targets=2, base_values=listed(2), **forest
            )

    def test_tree_classifiers(self):
        def check(labels, forest, **attributes):
            attributes |= forest | {"classlabels_int64s": labels}
            self.check_op("TreeEnsembleClassifier", rows_with_gaps(), outputs="ly", **attributes)

        check([4, 1, 8], random_forest("class", 9, 3, lambda tree: [tree % 3]), post_transform="SOFTMAX")
        check(
            [4, 1], random_forest("class", 9, 3, lambda _: [0]), post_transform="LOGISTIC", base_values=[0.3]
        )
        check([4, 1], random_forest("class", 8, 3, lambda _: [0], weight=lambda: RANDOM.random() / 8))

    def test_a_tree_with_sets(self):
        tree = {"nodes_modes": from_array(np.array([6, 0], np.uint8)), "nodes_featureids": [0, 1]}
        tree |= {"nodes_splits": from_array(f32([0, 0.5])), "tree_roots": [0], "n_targets": 2}
        tree |= {"membership_values": from_array(f32([1, -0.5, 0, np.nan]))}
        tree |= {"nodes_truenodeids": [1, 0], "nodes_trueleafs": [0, 1]}
        tree |= {"nodes_falsenodeids": [2, 1], "nodes_falseleafs": [1, 1]}
        tree |= {"leaf_targetids": [0, 1, 1], "leaf_weights": from_array(f32([1, 2, 3]))}
        x = f32([[1, 0], [-0.5, 0.75], [0.5, 0], [np.nan, 0], [0, 0.5]])
        model, inputs = node_model(
            "ai.onnx.ml.TreeEnsemble", [(x, "n _")], opsets='"": 22, "ai.onnx.ml": 5', **tree
        )
        np.testing.assert_equal(
            self.run_model(model, **inputs)["y"], [[1, 0], [0, 2], [0, 3], [0, 3], [1, 0]]
        )

    def test_a_cycle_is_refused(self):
        forest = random_forest("target", 1, 1, lambda _: [0]) | {"nodes_truenodeids": [0, 0, 0]}
        model, inputs = node_model("ai.onnx.ml.TreeEnsembleRegressor", [rows()], n_targets=1, **forest)
        self.assertIn("cycle", self.error_of(model, **inputs))

    def test_string_labels_leave_the_scores(self):
        graph = """(float[n, 1] x) => (string[n] label, seq(map(string, float)) chances) {
            label, scores = ai.onnx.ml.LinearClassifier<classlabels_strings=["a", "b"],
                                                        coefficients=[1.0, 2.0], intercepts=[0.0, 0.0]>(x)
            chances = ai.onnx.ml.ZipMap<classlabels_strings=["a", "b"]>(scores) }"""
        x = normal(3, 1)
        self.assertIn("--output", self.error_of(graph, x=x))
        np.testing.assert_equal(self.run_model(graph, "--output=chances", x=x)["chances"], x * [1, 2])


if __name__ == "__main__":
    unittest.main()
