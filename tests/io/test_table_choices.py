"""How the table reader chooses columns and rows, and what it says when it cannot."""

import logging
import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lactea import InputError
from lactea.io.tables import KEEP, TEXT, Column, raw, read_table, reader

COLUMNS = [
    Column("R", "kpc", positive=True),
    Column("v", KEEP),
    Column("error", error_of="v", required=False),
    Column("b", "rad", angle="latitude", required=False),
    Column("source", TEXT, required=False),
]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "t.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table("t.csv", COLUMNS, base=tmp_path, **options)

    return read


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no rows"),
        ("R_kpc,v\n", "has no rows"),
        ("x,v\n1,2\n", "no column for 'R' among 'x', 'v'"),
        ("R,v\n1,2\n", "column 'R' has no unit"),
        ("R_s,v\n1,2\n", "column 'R_s': its unit, s, cannot be converted to kpc"),
        ("R [furlongs],v\n1,2\n", "'furlongs' is not a known unit"),
        ("R_kpc,R_pc,v\n1,2,3\n", "both 'R_kpc' and 'R_pc' could be 'R'"),
        ("R_kpc,v,v\n1,2,3\n", "could be 'v'"),
        ("R_kpc,v\n1,2\n\n0,3\n", "row 2 (line 4), column 'R_kpc': must be above zero"),
        ("R_kpc,v\n1,\n", "row 1 (line 2), column 'v': the cell is empty"),
        ("source,R_kpc,v\nA,n/a,n/a\nB,1,2\n", "row 1 (line 2), column 'R_kpc': the cell is empty"),
        ("R_kpc,v\n1,2\n#DIV/0!,3\n", "row 2 (line 3), column 'R_kpc': '#DIV/0!' is not a number"),
        ("R_kpc|v\n1|2\n|3\n", "row 2 (line 3), column 'R_kpc': the cell is empty"),
        ("R_kpc,v\n1,inf\n", "the number is infinite"),
        ("R_kpc,v\n1,<2\n", "'<2' is not a number"),
        ("R_kpc,v\n1,2 kpc\n1,3 s\n", "convert the column to one"),
        ('R_kpc,v\n1,"1,234"\n', "decimal mark or a thousands separator"),
        ("R_kpc,v\n8,2,230\n", "line 2: 3 of 2 cells"),
        ("R_kpc v source\n1 2 a\n1 b\n1 2 c\n", "line 3: 2 of 3 cells"),
        ("R_kpc,v,b\n1,2,91\n", "must be from -90 to 90 degrees"),
        ("R_kpc,v,b\n1,2,10:61:00\n", "more than 60 minutes"),
        ("R_kpc,v,error\n1,2 ± 1,3\n", "its cells hold errors, and so does 'error'"),
        ('R_kpc,v,source\n1,2,a\n3,4,"\n5,6,"\n7,8,b\n', "line 3: a quotation mark is left open"),
        ("source,R_kpc,v\nA,1,2\n#2,3,4\n", "line 3: a row or a comment?"),
        ("source,R_kpc,v\nA,1,2\nB,3,4\nWeighted mean,2,3\n", "row 3 (line 4): 'Weighted mean' looks like"),
        (b"PK\x03\x04", "save the table as CSV"),
        (b"\x1f\x8b\x08broken", "damaged gzip"),
        (b"SIMPLE  = broken", "not a readable fits table"),
        (b"PAR1 broken", "not a readable parquet table"),
    ],
)
def test_faults_are_named(read, content, message):
    with pytest.raises(InputError, match=re.escape(message)) as error:
        read(content)
    assert "t.csv" in str(error.value)
    assert "\n" not in str(error.value)


def test_mapping_with_units_and_the_echo(read, caplog):
    with caplog.at_level(logging.INFO, "lactea"):
        rows = read("d,tau_s,tau_err_day\n500,2,1\n", mapping={"R": "d:pc", "v": "tau_s"})
    assert (rows["R"][0], rows["v"][0], rows["error"][0]) == (0.5, 2, 86400)
    assert rows.units == {"R": "kpc", "v": "s", "error": "s"}
    assert "R = d [pc], v = tau_s, error = tau_err_day" in caplog.text


def test_mistaken_mappings_get_suggestions(read):
    with pytest.raises(InputError, match="did you mean 'radius'"):
        read("radius,v\n1,2\n", mapping={"R": "raduis"})
    with pytest.raises(InputError, match="did you mean 'error'"):
        read("R_kpc,v\n1,2\n", mapping={"eror": "v"})


def test_exact_letter_case_wins(read):
    assert read("r,R_kpc,v\n17.5,8,2\n")["R"][0] == 8


def test_columns_without_headings_are_numbered(read):
    assert read("8 230\n9 229\n", mapping={"R": "col1:kpc", "v": "col2"})["v"].tolist() == [230, 229]


def test_names_that_look_like_markup_are_rows(read):
    names = [r"\input{x}", "<script>", "=1+1", r"\relax"]
    assert read("source,R_kpc,v\n" + "".join(f"{name},1,2\n" for name in names))["source"].tolist() == names


def test_selected_rows_keep_their_places(read):
    rows = read("R_kpc,v,use\n1,,0\n2,3,1.0\n4,5,TRUE\n", where={"use": 1})
    assert rows["R"].tolist() == [2, 4]
    with pytest.raises(InputError, match=r"row 3 \(line 4\), column 'v': too fast"):
        last = rows.select([1])
        last.require(last["v"] < 5, "v", "too fast")
    with pytest.raises(InputError, match="no row is left with use = 7"):
        read("R_kpc,v,use\n1,2,0\n", where={"use": 7})


def test_identity_ignores_row_order_but_not_values(read):
    identity = read("R_kpc,v\n1,2\n3,4\n").source.identity
    assert read("v,R_pc\n4,3000\n2,1000\n").source.identity == identity
    assert read("R_kpc,v\n1,2\n3,4.001\n").source.identity != identity


def test_limits(read, monkeypatch):
    monkeypatch.setattr(raw, "MAX_ROWS", 3)
    with pytest.raises(InputError, match="limit of 3"):
        read_table({"R_kpc": np.ones(4), "v": np.ones(4)}, COLUMNS)
    monkeypatch.setattr(reader, "MAX_BYTES", 5)
    with pytest.raises(InputError, match="larger than the limit"):
        read("R_kpc,v\n1,2\n")


def test_missing_files_and_folders(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_table(tmp_path / "absent.csv", COLUMNS)
    with pytest.raises(InputError, match="directory"):
        read_table(tmp_path, COLUMNS)


PIECES = [*',;\t |&\n\n\n"#\\()[]±+-.:e0159', "R_kpc", "v", "b", "error", "kpc", "nan", "1e999", "\0"]


@settings(max_examples=400)
@given(st.sampled_from(["", "R_kpc,v\n", "R_kpc v b\n1 2 "]), st.lists(st.sampled_from(PIECES), max_size=25))
def test_any_text_is_read_or_refused_in_one_line(tmp_path_factory, start, pieces):
    path = tmp_path_factory.getbasetemp() / "fuzz.csv"
    path.write_text(start + "".join(pieces), encoding="utf-8")
    try:
        rows = read_table(path, COLUMNS)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert np.all(rows["R"] > 0) and np.all(np.isfinite(rows["v"]))
