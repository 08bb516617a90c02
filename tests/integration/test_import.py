"""Importing in parts, through an interruption, and exporting again."""

import polars as pl
import pytest
from rich.progress import Progress

from glowplug import load
from glowplug.datasets.reading import Options, read
from glowplug_cli.client.importing import send_parts
from glowplug_cli.client.session import connect
from tests.support.deployment import deployed, patient_settings


@pytest.fixture(scope="module")
def shop(kafka, tmp_path_factory):
    settings = patient_settings(kafka, retrain_seconds=3600)
    services = ["request", "bandit-worker", "model-refresh"]
    with deployed(tmp_path_factory.mktemp("shop"), settings, services=services) as deployment:
        yield deployment


def test_an_interrupted_import_resumes_and_an_export_holds_each_row_once(
    shop, tmp_path, monkeypatch
):
    orders = tmp_path / "orders.csv"
    rows = [f"{n % 50}.0,{n % 20},2,1.5,{1e9 + n % 100:.0f}" for n in range(1000)]
    orders.write_text("\n".join(["customer,sku,quantity,price,time", *rows]))
    monkeypatch.setenv("GLOWPLUG_CACHE_DIR", str(tmp_path))

    def interrupted(parts):
        yield from (next(parts) for _ in range(3))
        raise KeyboardInterrupt

    with (
        read(orders, None, Options(rows_in_a_part=200)) as reading,
        connect(shop.settings) as session,
    ):
        with pytest.raises(KeyboardInterrupt):
            send_parts(session, interrupted(reading.parts()), 0, Progress(disable=True))
        min((tmp_path / "imports").iterdir()).unlink()  # As if it had died within that part.
        left_out = send_parts(session, reading.parts(), 0, Progress(disable=True))
    assert set(left_out) == {"had been sent before an interruption", "were known already"}
    assert not list((tmp_path / "imports").iterdir())
    assert "1,000 rows were known already" in shop.run("import", orders)
    assert len(shop.item_ids("7", placement="home")) == 10

    shop.feedback("=live", "3", "view")
    assert "set GLOWPLUG_STORE" in shop.run("export", tmp_path / "out", succeeds=False)
    shop.environment["GLOWPLUG_STORE"] = shop.settings.store
    assert "1,001 events and 20 items" in shop.run("export", tmp_path / "out", "--format", "csv")
    exported = load(tmp_path / "out").feedback.filter(pl.col("user_id") != "=live")
    assert exported.sort(pl.all()).equals(load(orders).feedback.sort(pl.all()))
    assert "1,001 rows were known already" in shop.run("import", tmp_path / "out")
