"""`python -m tests.released.files` saves models of every kind, as files and as pickles.

They go into one archive that is named after this version, with all that a user can read of them.
"""

import pickle
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_LZMA, ZipFile

import numpy as np
import pandas as pd

from tests.released import kinds
from unimkl import KernelStack, MKLClassifier, MKLRegressor, MKLRegressorCV, MKLSurvival, save
from unimkl import kernels as k


def cases():
    """Those of `kinds`, and the kinds that came with the file format."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(24, 4))
    z = X[:, 0] + X[:, 1] ** 2
    three = np.argsort(np.argsort(z)) % 3
    raw = pd.DataFrame({"x": np.where(z > 2, np.nan, X[:, 0]), "site": list("abc") * 8})
    views = pd.concat({"a": pd.DataFrame(X[:, :2]), "b": pd.DataFrame(X[4:, 2:])}, axis=1)
    distances = KernelStack.from_distances([np.abs(x[:, None] - x) ** 3 for x in X.T[:2]])
    dna = ["".join(letters) for letters in rng.choice(list("ACGT"), (24, 12))]
    linear = k.per_feature(k.Linear(), 4)
    each = {"joint": False, "per_target": True, "Cs": [1, 5], "ps": [2], "cv": 2}
    return kinds.cases() | {
        "survival": (MKLSurvival(covariates=[3]), X, np.column_stack([np.exp(z), X[:, 2] > -1])),
        "multinomial": (MKLClassifier(loss="multinomial"), X, three),
        "counts": (MKLRegressor(loss="poisson"), X, three),
        "linear": (MKLRegressor(linear, loss="squared", p=1), X, z),
        "rank": (MKLClassifier(k.widths([0.1, 1]), rank=5), X, z > 1),
        "raw": (MKLRegressor(), raw, z),
        "categories": (MKLRegressor([k.Categorical(columns="site")]), raw, z),
        "missing view": (MKLRegressor(), views, z),
        "repaired distances": (MKLRegressor("precomputed"), distances, z),
        "both strands": (MKLClassifier([k.Spectrum(2, reverse_complement=True)]), dna, z > 1),
        "per target": (MKLRegressorCV(linear, loss="squared", **each), X, X[:, :2]),
        "no folds": (MKLRegressorCV(Cs=[1, 5], ps=[2], cv="approximate-loo"), X, z),
    }


if __name__ == "__main__":
    path = Path(__file__).with_name(f"{version('unimkl')}.zip")
    with ZipFile(path, "w", ZIP_LZMA) as archive, TemporaryDirectory() as folder:
        for name, (model, X, y) in cases().items():
            save(model.fit(X, y), Path(folder) / "model")
            archive.write(Path(folder) / "model", f"{name}.unimkl")
            if model.rank:  # it is stored without its alpha
                model = pickle.loads(pickle.dumps(model))
            archive.writestr(f"{name}.pickle", pickle.dumps((model, kinds.report(model, X))))
