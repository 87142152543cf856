import pytest
from report.made_up import MadeUp


@pytest.fixture
def run(tmp_path):
    return MadeUp(tmp_path / "results")
