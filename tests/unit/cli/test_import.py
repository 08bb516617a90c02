from typer.testing import CliRunner

from glowplug_cli.main import app
from tests.unit.datasets.test_forms import ORDERS


def test_a_dry_run_says_what_it_understood_and_writes_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "orders.csv").write_text(ORDERS)
    for options, exit_code in (([], 1), (["--skip-bad-rows"], 0)):
        result = CliRunner().invoke(app, ["import", "orders.csv", "--dry-run", *options])
        assert result.exit_code == exit_code
        for told in (
            "user = CustomerID, item = StockCode, time = InvoiceDate, quantity = Quantity",
            "4 rows as purchase",
            "times: 2010-12-01 08:26:00 UTC to",
            "scale: none",
            "the user id is missing (2 rows)",
            "Read 1 purchases by 1 users",
        ):
            assert told in result.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["orders.csv"]
