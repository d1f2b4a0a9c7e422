import pytest

from pgzoo.studies.report import figures


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing is most of a tiny study's time."""
    monkeypatch.setattr(figures, "draw_figures", lambda findings: {})
