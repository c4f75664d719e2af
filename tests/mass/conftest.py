import tomllib

import pytest

import lactea


@pytest.fixture
def recipe():
    """mcmillan2011, to edit."""
    return tomllib.loads(lactea.show("mcmillan2011"))


@pytest.fixture(scope="session")
def mcmillan():
    return lactea.fit("mcmillan2011")
