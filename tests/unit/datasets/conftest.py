import pytest

from glowplug.datasets.loading import load


@pytest.fixture
def read(tmp_path):
    def read(content, items=None, name="export.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        if items is not None:
            (tmp_path / "items.csv").write_text(items, encoding="utf-8")
        return load(tmp_path / name, items and tmp_path / "items.csv", **options)

    return read
