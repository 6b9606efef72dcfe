"""Bands of equal shares."""

import numpy as np

from mdcrbm._columns.bands import band_edges, bands_of


def test_distinct_values_are_dealt_evenly_and_in_order():
    values = np.random.default_rng(0).permutation(100) / 7
    np.testing.assert_array_equal(bands_of(values, 5), values.argsort().argsort() // 20)


def test_a_common_value_a_code_and_empty_cells_each_have_their_own_band():
    values = np.array([-9, -2, -1, 0, 0, 0, 0, 0, 1, 2, np.nan])
    assert bands_of(values, 2, alone=[-9]).tolist() == [0, 1, 1, 2, 2, 2, 2, 2, 3, 3, 4]


def test_a_new_value_next_to_a_common_one_is_outside_its_band():
    edges = band_edges(np.array([0, 0, 0, 5, 6.0]), 2)
    assert np.searchsorted(edges, [-0.1, 0, 0.1, 5], side="right").tolist() == [0, 1, 2, 2]
    assert len(band_edges(np.array([np.nan]), 2)) == 0
