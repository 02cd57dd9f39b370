"""Models of many kinds, written with only what every release offers.

`PYTHONPATH=<a release>:. python -P tests/released/kinds.py <version>` stores them with that
release's code. The data frames are built anew for each run, since pandas' own pickles age.
"""

import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.metrics.pairwise import laplacian_kernel

from unimkl import kernels as k
from unimkl.estimators import (
    KernelStack,
    MKLClassifier,
    MKLClassifierCV,
    MKLOneClass,
    MKLRegressor,
    MKLRegressorCV,
)
from unimkl.losses import Quantile
from unimkl.norms import BlockLp, Grouped


def cases():
    """By name: an unfitted model, X and y."""
    rng = np.random.default_rng(0)
    X = 3 * rng.normal(size=(24, 6))
    z = X[:, 0] + X[:, 1] ** 2 / 3
    sign, three = z > np.median(z), np.array(["a", "b", "c"])[np.argsort(np.argsort(z)) % 3]
    dna = ["".join(letters) for letters in rng.choice(list("ACGT"), (24, 12))]
    frame = pd.DataFrame({"dna": dna, "x": X[:, 0], "n": np.arange(24), "id": list(map(str, z))})
    mixed = [k.Spectrum(2, columns="dna"), k.Gaussian(columns=["n", "x"]), k.Linear(columns="x")]
    wide = sparse.csr_matrix(rng.random((24, 80)) * (rng.random((24, 80)) < 0.1))
    stack = KernelStack([X @ X.T, np.exp(-(np.subtract.outer(z, z) ** 2))], names=["u", "v"])
    sets = [k.Gaussian(columns=rng.choice(6, 4, replace=False)) for _ in range(25)]
    various = [k.Gaussian(), k.Laplacian(columns=slice(1, 4)), k.Linear(columns=[-1, 0])]
    return {
        "default widths": (MKLRegressor(various), X, z),
        "overlapping": (MKLClassifier(sets), X, sign),
        "spherical": (MKLClassifier([*various, k.Polynomial(2)], normalize="spherical"), X, three),
        "separate": (MKLClassifier(various, joint=False, p=1, loss="logistic"), X, three),
        "multilabel": (MKLClassifier(p=np.inf), X, (X[:, :3] > 0).astype(np.int8)),
        "targets": (MKLRegressor(various, joint=False, loss=Quantile(0.3)), X, X[:, :2]),
        "frame": (MKLClassifier(mixed, class_weight={"a": 2.0}), frame, three),
        "strings": (MKLClassifier([k.WeightedDegree(2, 1, columns=slice(2, 9))]), dna, sign),
        "sparse": (MKLRegressor([k.Cosine(), k.ChiSquare(), k.Intersection()]), wide, z),
        "sparse defaults": (MKLOneClass(nu=0.3), wide, None),
        "slice": (MKLRegressor("precomputed", norm=BlockLp(1.5, [1, 2])), stack[::2], z[::2]),
        "search": (MKLRegressorCV(various, Cs=[1, 5], ps=[1, np.inf], cv=2), X, z),
        "search norm": (MKLClassifierCV(various, norm=Grouped([0, 0, 1]), Cs=[1], cv=2), X, sign),
        "function": (MKLRegressor([k.FunctionKernel(laplacian_kernel)]), X, z),
    }


def report(model, X):
    """All that a user can read of a model."""
    names = [
        *("kernel_weights_", "kernel_scales_", "kernel_names_", "support_", "dual_coef_"),
        *("intercept_", "duality_gap_", "n_iter_", "classes_", "n_features_in_"),
        *("feature_names_in_", "C_", "p_", "best_score_"),
    ]
    methods = ["predict", "decision_function", "predict_proba", "contributions", "learnt_kernel"]
    return (
        {name: getattr(model, name) for name in names if hasattr(model, name)}
        | {name: getattr(model, name)(X) for name in methods if hasattr(model, name)}
        | getattr(model, "cv_results_", {})
    )


if __name__ == "__main__":
    stored = {}
    for name, (model, X, y) in cases().items():
        stored[name] = model.fit(X, y), report(model, X)
    joblib.dump(stored, Path(__file__).with_name(f"{sys.argv[1]}.joblib"), compress=("xz", 9))
