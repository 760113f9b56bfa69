"""A comma in a band lies between its edges, or between thousands."""

import pytest

from core.data.reshape.bands import compute_band_positions


@pytest.mark.parametrize(
    ("bands", "places"),
    [
        ("0-1,000|1,000-2,000|2,500|10,000+", [500, 1500, 2500, 10_000]),
        ("[100,200)|[200, 1,000)|[1,000,2,000)", [150, 600, 1500]),
        ("(0,100]|(100,200]|200,300", [50, 150, 250]),
    ],
)
def test_commas_in_bands(bands, places):
    assert compute_band_positions(bands.split("|")) == places
