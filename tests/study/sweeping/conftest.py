import pytest

from mipsvm.study.sweeping import report


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes longer than a small sweep does."""
    monkeypatch.setattr(report, "CHARTS", ())
