import os

import pytest
from hypothesis import settings

from sk_egonn import BanditOptimizer, EGOOptimizer, EGOSearchCV, GABOOptimizer, GABOSearchCV

os.environ["MPLBACKEND"] = "Agg"
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")


@pytest.fixture(params=[EGOOptimizer, GABOOptimizer, BanditOptimizer])
def kind(request):
    """Each optimiser: one contract holds for all."""
    return request.param


@pytest.fixture(params=[EGOSearchCV, GABOSearchCV])
def tuner(request):
    return request.param
