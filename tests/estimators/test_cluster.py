"""Rows that stay on Dask's workers, on a local cluster."""

import os
import pickle
import signal

import numpy as np
import pandas as pd
import pytest

from tests.estimators.test_rank import KERNELS, table
from unimkl import MKLClassifier, MKLClassifierCV, MKLRegressor
from unimkl.kernels import Gaussian
from unimkl.solvers.primal import newton

distributed = pytest.importorskip("distributed")
da = pytest.importorskip("dask.array")
dd = pytest.importorskip("dask.dataframe")

X, T = table(12_000)
LAZY = da.from_array(X, chunks=(2500, 3))
LABELS = np.where(T > 0, "late", "on time")


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        yield client


def assert_same_model(ours, theirs):
    assert ours.solution_.primal == pytest.approx(theirs.solution_.primal, rel=1e-6)
    np.testing.assert_allclose(ours.contributions(X[:99]), theirs.contributions(X[:99]), atol=0.01)


class TestOnACluster:
    @pytest.mark.parametrize("loss", ["logistic", "hinge", "multinomial"])
    def test_it_gives_the_model_of_one_machine(self, client, loss):
        options = {
            "kernels": KERNELS,
            "rank": 15,
            "loss": loss,
            "tol": 1e-6,
            "C": 0.01,
            "class_weight": "balanced",
        }
        model = MKLClassifier(**options).fit(LAZY, da.from_array(LABELS, chunks=5000))
        assert_same_model(model, MKLClassifier(**options).fit(X, LABELS))
        for method in (model.predict, model.decision_function, model.contributions):
            lazy = method(LAZY)
            assert isinstance(lazy, da.Array) and lazy.shape == method(X).shape
            np.testing.assert_array_equal(lazy[:99].compute(), method(X[:2500])[:99])

    def test_frames(self, client):
        frame = pd.DataFrame(X, columns=list("abcd")).assign(y=T)
        lazy = dd.from_pandas(frame, npartitions=3)
        options = {"kernels": [Gaussian(columns=["a"]), Gaussian(columns=["b", "c"])], "rank": 15}
        options |= {"loss": "squared", "covariates": ["d"], "tol": 1e-8}
        model = MKLRegressor(**options).fit(lazy[list("abcd")], lazy["y"])
        expected = MKLRegressor(**options).fit(frame[list("abcd")], T).predict(frame[list("abcd")])
        np.testing.assert_allclose(model.predict(lazy[list("abcd")]).compute(), expected, atol=1e-3)

    def test_a_newton_step_moves_nothing_that_grows_with_the_rows(self, client, monkeypatch):
        from unimkl.runtime.cluster import OnCluster

        sizes, steps = [], []
        each, submit = OnCluster.each, OnCluster.map

        def measured(method, of_result):
            def call(self, function, *arguments):
                result = method(self, function, *arguments)
                sizes.append(len(pickle.dumps(result if of_result else arguments)))
                return result

            return call

        monkeypatch.setattr(OnCluster, "each", measured(each, True))
        monkeypatch.setattr(OnCluster, "map", measured(submit, False))
        monkeypatch.setattr(newton, "count_step", lambda _: steps.append(len(sizes)))
        MKLClassifier(KERNELS, rank=5, loss="logistic").fit(LAZY, T > 0)
        assert len(steps) > 2 and max(sizes[steps[0] : steps[-1]]) < len(X)

    def test_a_worker_may_die(self, client, monkeypatch):
        options = {"kernels": KERNELS, "rank": 15, "loss": "logistic", "tol": 1e-6}
        expected = MKLClassifier(**options).fit(X, T > 0)
        victims = [None, next(iter(client.run(os.getpid).values()))]

        def kill_at_the_second_step(_):
            if victims and (pid := victims.pop(0)):
                os.kill(pid, signal.SIGTERM)

        monkeypatch.setattr(newton, "count_step", kill_at_the_second_step)
        assert_same_model(MKLClassifier(**options).fit(LAZY, T > 0), expected)
        assert not victims


@pytest.mark.parametrize(
    ("model", "message"), [(MKLClassifier(), "rank="), (MKLClassifierCV(rank=5), "sample")]
)
def test_what_cannot_be_split_by_rows_is_refused(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(LAZY, LABELS)
