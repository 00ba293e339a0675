import os
import random
import signal
import uuid

import pytest
from hypothesis import settings
from matplotlib import pyplot

from sk_egonn import BanditOptimizer, EGOOptimizer, EGOSearchCV, GABOOptimizer, GABOSearchCV

from . import postgres

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")
# A suite that is started in the background inherits an ignored Ctrl-C, which several tests press.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    pyplot.close("all")


@pytest.fixture(autouse=True)
def repeatable_entropy(request, monkeypatch):
    """Runs without a seed differ from each other, but are the same each time a test is run."""
    source = random.Random(request.node.nodeid + os.environ.get("TEST_SEED", ""))
    monkeypatch.setattr("numpy.random.bit_generator.randbits", source.getrandbits)


@pytest.fixture(params=[EGOOptimizer, GABOOptimizer, BanditOptimizer])
def kind(request):
    """Each optimiser: one contract holds for all."""
    return request.param


@pytest.fixture(params=[EGOSearchCV, GABOSearchCV])
def tuner(request):
    return request.param


@pytest.fixture(scope="session")
def server():
    if postgres.programs() is None:
        (pytest.fail if os.environ.get("REQUIRE_POSTGRES") else pytest.skip)(
            "PostgreSQL is not installed"
        )
    with postgres.Server() as running:
        yield running


@pytest.fixture(params=["sqlite", "postgres"])
def stored(request, tmp_path):
    """The parameters of a new run, in each kind of database."""
    if request.param == "sqlite":
        return {"storage": tmp_path / "run.db"}
    return {"storage": request.getfixturevalue("server").url, "run_name": uuid.uuid4().hex}
