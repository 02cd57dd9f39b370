import numpy as np

from tests.released.kinds import report


def assert_reports(model, X, expected, atol=0.0):
    found = report(model, X)
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(found[name], value, rtol=0, atol=atol, err_msg=name)
        else:
            np.testing.assert_array_equal(found[name], value, err_msg=name)
        assert np.asarray(found[name]).dtype == np.asarray(value).dtype, name
        assert np.shape(found[name]) == np.shape(value), name
