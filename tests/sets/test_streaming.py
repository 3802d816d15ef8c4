from functools import partial

import numpy as np
import pytest

from hpcosmo.parallel.stopping import Stopped
from hpcosmo.sets import streaming


def test_a_stopped_fit_resumes_without_reading_again(tmp_path, monkeypatch):
    read = []

    def block(number):
        read.append(number)
        inputs = np.random.default_rng(number).normal(size=(1024, 3)).astype(np.float32)
        return inputs, np.sin(inputs[:, :1])

    def loss(found, wanted):
        return np.std(found - wanted)

    *training, validation = (partial(block, number) for number in range(9))
    fit = partial(streaming.StreamedRidge(50, None, None, 0, loss).fit, training, [validation])
    whole, path = fit(), tmp_path / "checkpoint.pt"
    asked = iter([False, True])
    monkeypatch.setattr(streaming, "stop_requested", lambda: next(asked, False))
    with pytest.raises(Stopped):
        fit(path)
    read.clear()
    resumed = fit(path)
    assert read[len(training) :] == [4, 5, 6, 7, 8]  # after the sample; all penalties in one pass
    assert (resumed.bandwidth, resumed.penalty) == (whole.bandwidth, whole.penalty)
    np.testing.assert_array_equal(resumed.weights, whole.weights)
