import pytest
from support.provider import Provider

from drybench.llm.spending import Ledger


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "spending", None) as opened:
        yield opened


@pytest.fixture
def provider():
    with Provider() as started:
        yield started


@pytest.fixture(params=["openai", "anthropic"])
def sdk(request):
    return request.param
