"""Values that are drawn at the very ends of their pieces."""

import sys

import numpy as np

from mdcrbm import _core


def test_a_drawn_value_stays_in_its_state():
    codes = [-sys.float_info.max, sys.float_info.max]  # off any grid, as a neutral state's is
    codec = _core.NumberCodec(
        states=2, ladder=2, period=0, origin=0, scale=10, step=1, codes=codes,
        low=[0, 0.3], high=[np.nextafter(0.3, 0), 0.6], share=[1, 1], state=[0, 1],
    )  # fmt: skip
    states = np.arange(4, dtype=np.uint16).repeat(1000)
    values = codec.decode(states, 0, None, 0)
    assert set(values[:1000]) == {0, 0.1, 0.2}
    np.testing.assert_array_equal(codec.encode(values)[0], states)
