import json

import pytest
from typer.testing import CliRunner

from glowplug.policies import POLICIES
from glowplug_cli.main import app
from tests.support.traffic import traffic, write_traffic


def run(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)])


def answer(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout, parse_constant=pytest.fail)


@pytest.fixture
def ratings(tmp_path):
    rows = (f"{u};{i};{(u * i) % 10 + 1};{u}" for u in range(10) for i in range(u, u + 12))
    path = tmp_path / "noten.csv"
    path.write_text("\n".join(["Kunde;item;rating;time", *rows]))
    return [path, "--scale", "1:10", "--column", "user=Kunde"]


def test_popular_reproduces_the_published_hits_on_ml_100k_and_default_keeps_its_floor(monkeypatch):
    monkeypatch.setenv("GLOWPLUG_MOVIELENS_URL", "")
    results = answer("ml-100k")
    published = {"5": 1.667, "10": 2.915, "20": 5.138, "100": 16.873}
    hits = results["policies"]["popular"]["hits"]
    assert {turn: hits[turn] for turn in published} == pytest.approx(published, abs=0.06)
    assert results["test_users"] == 189
    assert results["policies"]["default"]["hits"]["20"] >= 8.15


def test_json_has_every_metric_at_the_turns_that_fit(ratings):
    policies = answer(*ratings, "--turns", 12)["policies"]
    assert list(policies) == ["popular", "default"]
    for metric in ("hits", "ndcg", "precision", "recall", "coverage", "diversity"):
        assert list(policies["default"][metric]) == ["5", "10", "12"]
    lead = policies["default"]["hits"]["5"] - policies["popular"]["hits"]["5"]
    assert policies["default"]["gain"]["hits"]["5"]["mean"] == pytest.approx(lead)


def test_it_says_when_there_is_too_little_data_to_compare_policies(ratings):
    notes = run(*ratings).stderr
    assert "fewer than 20 test users" in notes
    assert "all 21 items by turn 21" in notes
    assert "by turn" not in run(*ratings, "--turns", 20).stderr


def test_every_policy_and_option_can_be_combined(ratings):
    options = ["--protocol", "rated", "--slate", 3, "--strict", "--clicks-only", "--like-at", 1]
    policies = answer(*ratings, "--policy", "all", "--turns", 5, *options)["policies"]
    assert {name: row["hits"]["5"] for name, row in policies.items()} == dict.fromkeys(POLICIES, 5)


def test_one_test_user_gives_valid_json_with_no_interval(tmp_path):
    (tmp_path / "likes.csv").write_text("user,item\na,x\nb,x\n")
    gain = answer(tmp_path / "likes.csv")["policies"]["default"]["gain"]
    assert gain["hits"]["5"] == {"mean": 0, "low": None, "high": None}


def test_the_report_holds_the_printed_tables_and_fetches_nothing(ratings, tmp_path):
    printed = run(*ratings, "--turns", 5, "--report", tmp_path / "report.html").stdout
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    for text in ("Hits after T turns", "NDCG gained over popular", "coverage"):
        assert text in printed
        assert text in page
    assert page.count("<svg") == 4
    assert not any(word in page for word in ("src=", "href=", "url("))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--policy", "best"], "not 'best'"),
        (["--scale", "ten"], "LOW:HIGH"),
        (["--scale", "1:5"], "outside the scale 1:5"),
        (["--column", "user"], "NAME=HEADER"),
        (["--report", "nowhere/report.html"], "no folder nowhere"),
        (["--report", "noten.csv"], "would overwrite"),
    ],
)
def test_bad_input_ends_in_one_line(ratings, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    result = run(*ratings, *options)
    assert (result.exit_code, result.stdout) == (1, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1


def test_a_file_of_views_is_judged_by_the_next_protocol(tmp_path):
    file, report = write_traffic(traffic(visits=60), tmp_path / "views.csv"), tmp_path / "next.html"
    results = answer(file, "--moments", 30, "--report", report)
    assert (results["protocol"], results["slate"], results["moments"]) == ("next", 10, 30)
    assert list(results["policies"]) == ["trending", "again", "followers", "default"]
    assert results["policies"]["default"]["hit_rate"] > results["policies"]["trending"]["hit_rate"]
    assert "Hit rate by the length of the list" in report.read_text()
    assert answer(file, "--turns", 5)["protocol"] == "catalogue"
    assert "--strict does not go with" in run(file, "--protocol", "next", "--strict").output
    sessions = write_traffic(traffic(visits=5, seed=1), tmp_path / "test.csv")
    assert answer(file, "--test", sessions)["moments"] == traffic(5, 1).feedback.height - 5


def test_baskets_are_completed_from_the_items_given(tmp_path):
    rows = (
        f"{n % 70},{n % 30 * 10 + part},purchase,{n * 600 + 1}"
        for n in range(900)
        for part in range(3 + n % 3)
    )
    (tmp_path / "orders.csv").write_text("\n".join(["user,item,type,time", *rows]))
    found = answer(tmp_path / "orders.csv", "--protocol", "basket", "--slate", 2)
    rates = {name: policy["hit_rate"] for name, policy in found["policies"].items()}
    assert (found["given"], found["moments"]) == (3, 120)
    assert rates["pairs"] == rates["live_pairs"] == 1
    assert rates["default"] > 0.95 > 0.1 > rates["trending"]
    assert "has 6 items" in str(
        run(tmp_path / "orders.csv", "--protocol", "basket", "--given", 5).output
    )
