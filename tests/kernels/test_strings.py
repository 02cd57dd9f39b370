"""String kernels against their definitions and against Shogun."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from unimkl.kernels import Kernel, Spectrum, Spherical, WeightedDegree
from unimkl.runtime import threads

DNA, PROTEIN = "ACGT", "ACDEFGHIKLMNPQRSTVWY*"


def strings(n, length, alphabet=DNA, seed=0, related=6):
    """Random strings, of which the first few are shifted mutants of one ancestor."""
    ancestor = np.random.default_rng(0).choice(list(alphabet), length)
    rng = np.random.default_rng([n, seed])
    letters = rng.choice(list(alphabet), (n, length))
    for i in range(min(n, related)):
        letters[i] = np.where(rng.random(length) < 0.08, letters[i], np.roll(ancestor, i % 3))
    return ["".join(row) for row in letters]


def weighted_degree(x, z, degree, shift):
    def unshifted(x, z):
        return sum(
            2 * (degree - k + 1) / (degree * (degree + 1))
            for k in range(1, degree + 1)
            for i in range(len(x) - k + 1)
            if x[i : i + k] == z[i : i + k]
        )

    return unshifted(x, z) + sum(
        (unshifted(x[s:], z[:-s]) + unshifted(x[:-s], z[s:])) / (2 * s) for s in range(1, shift + 1)
    )


def spectrum(x, z, k):
    counts = Counter(x[i : i + k] for i in range(len(x) - k + 1))
    return sum(counts[z[i : i + k]] for i in range(len(z) - k + 1))


@pytest.mark.parametrize(
    "file, kernel, tolerance",
    [
        ("wd_degree3", WeightedDegree(3), 1e-14),
        ("wd_degree20", WeightedDegree(20), 1e-9),
        ("wd_shift_degree20", WeightedDegree(20, shift=1), 1e-14),
        ("wd_shift_degree20_len60", WeightedDegree(20, shift=1), 1e-9),
        ("spectrum_order3", Spectrum(3), 1e-9),
    ],
)
def test_matches_shogun(data_dir, file, kernel, tolerance):
    data = np.load(data_dir / "shogun_reference" / f"{file}.npz")
    train, test, kernel = data["X_train"], data["X_test"], Spherical(kernel)
    assert_allclose(kernel(train), data["K_train"], rtol=0, atol=tolerance)
    assert_allclose(kernel(test, train), data["K_test"], rtol=0, atol=tolerance)


@pytest.mark.parametrize("alphabet", ["A", DNA, PROTEIN])
@pytest.mark.parametrize(
    "length, degree, shift",
    [(1, 1, 0), (5, 20, 9), (30, 1, 2), (33, 6, 3), (190, 20, 1), (21, 127, 1), (22, 300, 0)],
)
def test_weighted_degree_follows_its_definition(alphabet, length, degree, shift):
    X, kernel = strings(4, length, alphabet, related=3), WeightedDegree(degree, shift)
    expected = np.array([[weighted_degree(x, z, degree, shift) for z in X] for x in X])
    A, coef = kernel.prepare(X), np.array([[1, -2, 0, 0.5], [0, 0, 0, 0]])
    assert_allclose(kernel(X), expected, rtol=1e-12)
    assert_allclose(kernel.diagonal(A), expected.diagonal(), rtol=1e-12)
    assert_allclose(kernel.apply(A, A, coef), coef @ expected, atol=1e-10)


@pytest.mark.parametrize("cores", [1, 3])
@pytest.mark.parametrize("alphabet", [DNA, DNA * 20 + "N", PROTEIN], ids=["DNA", "N", "protein"])
@pytest.mark.parametrize("degree, shift", [(1, 0), (3, 1), (8, 0), (20, 5)])
def test_tries_equal_the_block_without_forming_it(monkeypatch, cores, alphabet, degree, shift):
    kernel = WeightedDegree(degree, shift)
    A, B = (kernel.prepare(strings(n, 131, alphabet)) for n in (700, 530))
    coef = np.random.default_rng(0).normal(size=(2, len(B)))
    coef[1, ::3] = 0
    expected = coef @ kernel.block(A, B).T
    monkeypatch.delattr(Kernel, "apply")
    with threads(cores):
        assert_allclose(kernel.apply(A, B, coef), expected, rtol=0, atol=1e-9)


def test_tries_take_letters_that_only_one_side_has():
    kernel = WeightedDegree(6, 1)
    X, Z = strings(30, 40, "ACGTN"), strings(20, 40, "ACGU")
    coef = np.ones((1, 20))
    assert_allclose(kernel.apply(kernel.prepare(X), kernel.prepare(Z), coef), coef @ kernel(Z, X))


@pytest.mark.parametrize("alphabet", ["AC", DNA, PROTEIN])
@pytest.mark.parametrize("k", [1, 3, 8, 13, 14, 25, 70])
def test_spectrum_follows_its_definition(alphabet, k):
    X = [x[: 8 * i] for i, x in enumerate(strings(9, 64, alphabet))]
    Z = strings(7, 64, alphabet) + [X[-1], "*" * 30]
    kernel, expected = Spectrum(k), np.array([[spectrum(x, z, k) for z in Z] for x in X])
    A, B, coef = kernel.prepare(X), kernel.prepare(Z), np.arange(18.0).reshape(2, 9)
    assert_array_equal(kernel(X, Z), expected)
    assert_array_equal(kernel.apply(A, B, coef), coef @ expected.T)
    assert_array_equal(kernel.diagonal(B), [spectrum(z, z, k) for z in Z])


@pytest.mark.parametrize("family", [Spectrum, WeightedDegree])
class TestInput:
    X = strings(5, 20)

    @pytest.mark.parametrize(
        "form",
        [
            tuple,
            np.array,
            pd.Series,
            pd.DataFrame,
            lambda X: np.array(X, dtype="S"),
            lambda X: np.array(X)[:, None],
            lambda X: [[x] for x in X],
            lambda X: [x.lower() for x in X],
        ],
    )
    def test_containers_and_case(self, family, form):
        assert_array_equal(family(3)(form(self.X), self.X), family(3)(self.X))

    def test_windows_and_columns(self, family):
        frame = pd.DataFrame({"gc": np.arange(5.0), "dna": self.X})
        whole, expected = family(3)(self.X), family(3)([x[4:15] for x in self.X])
        window = slice(4, 15)
        assert_array_equal(family(3, columns="dna")(frame), whole)
        assert_array_equal(family(3, columns=[False, True])(frame), whole)
        assert_array_equal(family(3, columns=window)(self.X), expected)
        assert_array_equal(family(3, columns=range(4, 15))(frame[["dna"]]), expected)
        assert_array_equal(family(3, columns=["dna"], window=window)(frame), expected)
        assert_array_equal(family(3, columns=1, window=slice(4, -5))(frame.to_numpy()), expected)

    def test_n_matches_itself_alone(self, family):
        assert_array_equal(family(1)(["NN", "An", "GG"], ["NN"]).ravel() > 0, [True, True, False])

    @pytest.mark.parametrize(
        "options, data, message",
        [
            ({}, "ACGT", "list of strings"),
            ({}, ["ACGT", None], "row 1 holds None"),
            ({}, ["ACGT", np.nan], "row 1 holds nan"),
            ({}, ["ACG\n"], r"contain '\\n'"),
            ({}, ["ACGß"], "contain 'ß'"),
            ({}, [["ACGT", 1.0]], "one column of strings"),
            ({"columns": "rna"}, pd.DataFrame({"dna": ["A"]}), "unknown columns"),
            ({"columns": slice(9, 12)}, ["ACGT"], "no letters in the window 9:12"),
            ({"columns": slice(0, 4, 2)}, ["ACGT"], "consecutive"),
            ({"columns": [0, 2]}, ["ACGT"], "consecutive"),
            ({"window": (0, 2)}, ["ACGT"], "slice"),
            ({"columns": slice(2), "window": slice(2)}, ["ACGT"], "both"),
        ],
    )
    def test_errors(self, family, options, data, message):
        with pytest.raises(ValueError, match=message):
            family(2, **options)(data)

    @pytest.mark.parametrize("order", [0, 2.5, None])
    def test_refuses_bad_orders(self, family, order):
        with pytest.raises(ValueError, match="whole number"):
            family(order)


def test_weighted_degree_needs_equal_lengths():
    kernel = WeightedDegree(2)
    short, long = kernel.prepare(["ACG"]), kernel.prepare(["ACGT"])
    for attempt in (
        lambda: kernel(["ACG", "ACGT"]),
        lambda: kernel(["ACG"], ["ACGT"]),
        lambda: kernel.apply(short, long, np.ones((1, 1))),
    ):
        with pytest.raises(ValueError, match="equal length.*3 and 4"):
            attempt()
    assert_array_equal(WeightedDegree(1, columns=slice(3))(["ACG", "ACGT"]), np.full((2, 2), 3))


def test_identical_strings_go_through_blocks(monkeypatch):
    kernel = WeightedDegree(20)
    A = kernel.prepare(strings(1, 60) * 200)
    monkeypatch.setattr("unimkl.kernels.tiles.product", lambda *arguments: "blocks")
    assert kernel.apply(A, A, np.ones((1, 200))) == "blocks"
