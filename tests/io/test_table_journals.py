"""Tables exactly as journals and data centres deliver them."""

import numpy as np
import pytest

from lactea.io.tables import TEXT, Column, read_table

MOTIONS = {"parallax": "mas", "pmra": "mas/yr", "pmdec": "mas/yr", "v_lsr": "km/s"}
MASERS = [
    Column("name", TEXT),
    Column("ra", "deg", angle="ra"),
    Column("dec", "deg", angle="latitude"),
    *(Column(name, unit) for name, unit in MOTIONS.items()),
    *(Column(f"{name}_err", error_of=name) for name in MOTIONS),
]


@pytest.mark.parametrize(
    "file", ["masers_reid2019_cds/table1.dat", "masers_reid2019_vizier_tsv/reid2019-hmsfr.tsv"]
)
def test_reid_2019_is_the_same_in_every_form(shared_data, file):
    ours = read_table(shared_data.parent / "published/masers_reid2019.csv", MASERS)
    theirs = read_table(shared_data / file, MASERS)
    assert theirs.source.identity == ours.source.identity
    assert list(theirs["name"]) == list(ours["name"])
    for name in ours.units:
        np.testing.assert_allclose(theirs[name], ours[name], rtol=0, atol=1e-7)
    assert np.sum((theirs["dec"] < 0) & (theirs["dec"] > -1)) == 3


def test_ogle_optical_depths(shared_data):
    columns = [
        Column("l", "deg", angle="longitude"),
        Column("b", "deg", angle="latitude"),
        Column("tau", allow_empty=True),
        Column("tau_err", error_of="tau", allow_empty=True),
    ]
    ours = read_table(shared_data.parent / "published/mroz2019_ogle4_optical_depth.csv", columns)
    theirs = read_table(shared_data / "ogle4_mroz2019/ogleiv_bulgerates.txt", columns)
    assert theirs["tau"][0] == pytest.approx(1.93e-6)
    for name in ours.units:
        np.testing.assert_allclose(theirs[name], ours[name])


@pytest.mark.parametrize(
    "file", ["McClureGriffiths2007.dat", "McClureGriffiths2016.dat", "clemens1985_table2.dat"]
)
def test_terminal_velocities(shared_data, file):
    path = shared_data / "terminal_bovy" / file
    rows = read_table(path, [Column("l", "deg", angle="any"), Column("v_term", "km/s")])
    expected = np.loadtxt(path.read_text().replace("&", " ").replace("|", " ").splitlines())
    np.testing.assert_array_equal([rows["l"], rows["v_term"]], expected.T[:2])
