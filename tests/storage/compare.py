import numpy as np

from tests.released.kinds import report

_SINCE_0_2 = {"param_C", "param_p", "rank_test_score"}  # which 0.1.0 left out of cv_results_


def assert_reports(model, X, expected, atol=0.0):
    found = report(model, X)
    assert found.keys() - _SINCE_0_2 <= expected.keys() <= found.keys()
    for name, value in expected.items():
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(found[name], value, rtol=0, atol=atol, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], value, err_msg=name)
        assert np.asarray(found[name]).dtype == np.asarray(value).dtype, name
        assert np.shape(found[name]) == np.shape(value), name
