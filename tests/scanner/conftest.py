import pytest

from decnef.scanner import unfinished


@pytest.fixture
def impatient(monkeypatch):
    """An unfinished file is reported after 50 ms."""
    monkeypatch.setattr(unfinished, "_PATIENCE_S", 0.05)
