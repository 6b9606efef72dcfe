import pytest

import mdcrbm
from mdcrbm.datasets import simulated_survey, simulated_zones


@pytest.fixture(scope="session")
def survey():
    return simulated_survey(3000, seed=1)


@pytest.fixture(scope="session")
def others():
    """Households that the model never saw."""
    return simulated_survey(4000, seed=2)


@pytest.fixture(scope="session")
def model(survey):
    zones = mdcrbm.Zones(simulated_zones())
    return mdcrbm.PopulationModel(zones=zones).fit(*survey, person="person", order="trip")


@pytest.fixture(scope="session")
def days(model, others):
    return model.sample_days(*others[:2], seed=1)


@pytest.fixture(scope="session")
def small():
    return simulated_survey(250, seed=3)


@pytest.fixture
def quick():
    """Fits where only the columns and the rules matter."""

    def fit(*tables, schema=None, zones=None, threads=None, **keys):
        model = mdcrbm.PopulationModel(schema=schema, zones=zones, epochs=2, threads=threads)
        return model.fit(*tables, **{"person": "person", "order": "trip"} | keys)

    return fit
