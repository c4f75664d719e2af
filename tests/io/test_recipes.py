"""Recipes are checked against their schema, with one line that names the file and the key."""

import re
from typing import Annotated, Literal

import pytest
import tomli_w
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field, PositiveFloat

from lactea import InputError
from lactea.io import builtin
from lactea.io.recipes import Recipe, Section, read_recipe


class Prior(Section):
    mean: float
    sd: PositiveFloat


class Disc(Section):
    type: Literal["disc"]
    scale_length: float | Prior
    profile: Literal["exp", "sech2"] = "exp"


class Point(Section):
    type: Literal["point"]
    mass: float


class Model(Recipe):
    parts: dict[str, Annotated[Disc | Point, Field(discriminator="type")]] = Field(default_factory=dict)
    priors: tuple[Prior, ...] = ()


DISC = '[parts.thin]\ntype = "disc"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            DISC + "scale_lenght = 3",
            "key 'parts.thin.scale_lenght': unknown key; did you mean 'scale_length'?",
        ),
        (DISC + "scale_length = 3\nmass = 1", "unknown key; choose from type, scale_length, profile"),
        (DISC, "key 'parts.thin.scale_length': is required"),
        (DISC + "scale_length = {mean = 3, sdd = 1}", "scale_length.sdd': unknown key; did you mean 'sd'?"),
        (DISC + "scale_length = {mean = 3, sd = 0}", "scale_length.sd': should be greater than 0, not 0"),
        (DISC + "scale_length = nan", "should be a finite number"),
        (DISC + "scale_length = true", "key 'parts.thin.scale_length': should be a number, not true"),
        (DISC + 'scale_length = 3\nprofile = "sech"', "unknown 'sech'; did you mean 'sech2'?"),
        ('[parts.thin]\ntype = "disk"', "key 'parts.thin': unknown 'disk'; did you mean 'disc'?"),
        ("[parts.thin]\nmass = 1", "needs the key 'type'"),
        ("[[priors]]\nmean = 1\nsd = 1\n[[priors]]\nmean = 1", "key 'priors[2].sd': is required"),
        ("format = 2", "reads format 1, not 2"),
        ('kind = "combine"', 'needs a recipe with kind = "model"'),
        ("parts = ", "not valid TOML"),
        ("a = " + "[" * 5000, "not valid TOML"),
    ],
    ids=lambda text: text[-30:],
)
def test_faults_are_named(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(text)
    with pytest.raises(InputError, match=r"r\.toml.*" + re.escape(message)):
        read_recipe(tmp_path / "r.toml").validate(Model)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_recipes_saved_on_windows(tmp_path, encoding):
    (tmp_path / "r.toml").write_bytes('description = "Güsten ± 1"\r\n'.encode(encoding))
    file = read_recipe("r.toml", base=tmp_path)
    assert (file.validate(Model).description, file.folder) == ("Güsten ± 1", tmp_path)


KEYS = st.sampled_from(["parts", "priors", "type", "scale_length", "mean", "sd", "mass", "format", "x y"])
VALUES = st.recursive(
    st.sampled_from(["disc", "point", "", True, 0, 1, -1.5, float("inf")]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_toml_is_accepted_whole_or_refused_in_one_line(tmp_path_factory, data):
    path = tmp_path_factory.getbasetemp() / "fuzz.toml"
    path.write_text(tomli_w.dumps(data))
    try:
        model = read_recipe(path).validate(Model)
    except InputError as error:
        assert str(error).startswith(f"{path}, key '") and "\n" not in str(error)
    else:
        assert model.model_fields_set == set(data)


def test_everything_built_in_is_described_and_cited():
    tables, recipes = builtin.tables(), builtin.recipes()
    assert {path.stem for path in (builtin.PUBLISHED / "tables").iterdir()} == set(tables)
    assert not set(tables) & set(recipes)
    for entry in (*tables.values(), *recipes.values()):
        assert entry.description, entry.name
        assert set(entry.citations) <= set(builtin.references()), entry.name
    assert all(entry.citations for entry in tables.values())


def test_no_reference_is_listed_twice():
    assert (builtin.PUBLISHED / "references.bib").read_text("utf-8").count("\n@") == len(builtin.references())
