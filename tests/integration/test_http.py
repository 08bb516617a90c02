"""The HTTP API's refusals, limits and catalogue."""

import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from glowplug.contracts import limits
from glowplug.streaming.log_reading import read_latest
from tests.support.deployment import eventually, metric, new_user

LIKE = {"user_id": "ada", "item_id": "a", "type": "like"}


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("recommendations", {}, ["user_id"]),
        ("recommendations", {"user_id": ""}, ["user_id"]),
        ("recommendations", {"user_id": 1.5}, ["user_id"]),
        ("recommendations", {"user_id": "x" * 257}, ["user_id"]),
        ("recommendations", {"user_id": "a", "k": 0}, ["k"]),
        ("recommendations", {"user_id": "a", "k": limits.LIST_LENGTH + 1}, ["k"]),
        ("recommendations", {"user_id": "a", "policy": "best"}, ["policy"]),
        ("recommendations", {"user_id": "a", "exlude": []}, ["exlude"]),
        ("recommendations", {"user_id": "a", "deadline": 1}, ["deadline"]),
        ("recommendations", {"user_id": "a", "exclude": ["x", None]}, ["exclude", 1]),
        ("recommendations", {"user_id": "a", "placement": "sidebar"}, ["placement"]),
        ("feedback", LIKE | {"type": "purchase", "value": -1}, ["value"]),
        ("feedback", LIKE | {"type": "love"}, ["type"]),
        ("feedback", LIKE | {"value": 1}, ["value"]),
        ("feedback", LIKE | {"type": "rating"}, ["value"]),
        ("feedback", LIKE | {"timestamp": "03-04-2022"}, ["timestamp"]),
        ("feedback", LIKE | {"timestamp": 9e10}, ["timestamp"]),
        ("feedback", [LIKE, LIKE | {"type": "rating", "value": 6}], [1, "value"]),
        ("feedback", [LIKE] * (limits.BATCH_LENGTH + 1), []),
        ("items", [{"title": "no id"}], [0, "item_id"]),
    ],
)
def test_a_bad_body_gets_a_422_that_names_the_field(running, path, body, field):
    answer = running.http.post(f"/v1/{path}", json=body)
    assert answer.status_code == 422
    assert answer.json()["detail"][0]["loc"] == ["body", *field]


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"{oops",
        b'{"user_id": "\xff"}',
        b'{"user_id": "\\ud800"}',
        b'{"user_id": "a", "item_id": "b", "type": "rating", "value": NaN}',
        b'{"user_id": "a", "item_id": "b", "type": "rating", "value": 1e999}',
        b"[" * 100_000,
    ],
    ids=lambda body: repr(body[-20:]),
)
def test_what_is_not_sound_json_gets_a_422(running, body):
    assert running.http.post("/v1/feedback", content=body).status_code == 422


def test_a_batch_with_one_bad_entry_sends_nothing(running):
    good = LIKE | {"user_id": new_user()}
    running.http.post("/v1/feedback", json=[good, good | {"type": "rating", "value": 0.5}])
    assert running.profile(good["user_id"])["feedback_count"] == 0


def test_a_retried_batch_is_applied_once(running):
    user_id = new_user()
    batch = [LIKE | {"user_id": user_id, "item_id": e, "event_id": e} for e in ("e1", "e1", "e2")]
    for _ in range(2):
        assert running.http.post("/v1/feedback", json=batch).status_code == 202
    assert running.profile(user_id)["feedback_count"] == 2


def test_what_is_too_large_gets_a_413(running):
    chunks = (b" " * 2**20 for _ in range(5))
    assert running.http.post("/v1/feedback", content=chunks).status_code == 413
    body = {"user_id": "ada", "exclude": ["x" * 200] * 5_000}
    assert running.http.post("/v1/recommendations", json=body).status_code == 413


def test_another_site_cannot_post_through_a_browser(running):
    headers = {"Origin": "http://elsewhere.example", "Content-Type": "text/plain"}
    answer = running.http.post("/v1/feedback", content=json.dumps(LIKE), headers=headers)
    assert answer.status_code == 415
    rebound = running.http.get("/v1/users/ada", headers={"Host": "elsewhere.example:8000"})
    assert rebound.status_code == 401


@pytest.mark.parametrize("user_id", ["a/b/similar", "é ‮\0𝄞", "%2F?#", "line\nbreak", "end\n"])
def test_odd_ids_stay_what_they_are(running, user_id):
    running.feedback(user_id, user_id)
    profile = running.profile(user_id)
    assert (profile["user_id"], profile["facts"][0]["item_id"]) == (user_id, user_id)


def test_a_retried_request_gets_the_same_answer(running):
    user_id = new_user()
    assert running.recommend(user_id, request_id=1) == running.recommend(user_id, request_id="1")


def test_a_request_id_with_another_body_gets_a_409(running):
    body = {"user_id": new_user(), "request_id": "r", "k": 3}
    first = running.http.post("/v1/recommendations", json=body)
    answer = running.http.post("/v1/recommendations", json=body | {"k": 4})
    assert (answer.status_code, answer.json()["detail"][0]["loc"]) == (409, ["body", "request_id"])
    assert running.http.post("/v1/recommendations", json=body).json() == first.json()


def test_of_two_bodies_sent_at_once_under_one_id_neither_gets_the_others_list(running):
    def ask(user_id, k):
        return running.http.post(
            "/v1/recommendations", json={"user_id": user_id, "request_id": "r", "k": k}
        )

    with ThreadPoolExecutor(2) as pool:
        for _ in range(10):
            answers = dict(zip((3, 4), pool.map(ask, [new_user()] * 2, (3, 4)), strict=True))
            assert sorted(answer.status_code for answer in answers.values()) == [200, 409]
            assert all(
                len(one.json()["items"]) == k for k, one in answers.items() if one.is_success
            )


def test_a_shops_events_are_counted_by_type_and_can_be_undone(running):
    user_id = new_user()
    for kind, fields in [
        ("watched", {}),
        ("watched", {}),
        ("purchase", {"value": 9}),
        ("cart", {}),
    ]:
        running.feedback(user_id, "jazz-0", kind, context={"referrer": "search"}, **fields)
    running.feedback(user_id, "jazz-0", "cart", undo=True)
    assert running.profile(user_id)["facts"][0]["events"] == {"watched": 2, "purchase": 1}
    assert (
        metric(running.services["bandit-worker"], "glowplug_events_by_type_total", type="watched")
        == 2
    )
    assert running.item_ids(user_id, placement="home", candidates=["jazz-0"]) == ["jazz-0"]


def test_an_item_that_is_deleted_and_put_again_is_not_new(running):
    running.http.delete("/v1/items/soul-39")
    eventually(lambda: running.http.get("/v1/items/soul-39/similar").status_code == 404)
    running.http.put(
        "/v1/items/soul-39", json={"title": "Soul 39", "categories": ["soul"], "year": 2019}
    )
    assert (
        json.loads(read_latest(running.settings, running.topics.items)[b"soul-39"])["added_at"] == 0
    )


def test_an_item_is_served_once_put_and_until_deleted(running):
    def served():
        return running.recommend(new_user(), categories=["polka"], preview=True)["items"]

    def is_similar_to_something():
        return running.http.get("/v1/items/new/1/similar?k=3").status_code == 200

    running.http.put("/v1/items/new/1", json={"title": "<b>Polka</b>", "categories": ["polka"]})
    assert [item["title"] for item in eventually(served)] == ["<b>Polka</b>"]
    eventually(is_similar_to_something)
    assert running.http.delete("/v1/items/new/1").status_code == 202
    eventually(lambda: not served() and not is_similar_to_something())


def test_every_service_reports_its_health(running):
    for service in running.services.values():
        for path in ("healthz", "readyz", "metrics"):
            eventually(lambda url=f"{service.url}/{path}": running.http.get(url).is_success)


@pytest.mark.parametrize(
    "header",
    ["X-Forwarded-For", "Forwarded", "X-Forwarded-Host", "X-Real-IP", "Via", "CF-Connecting-IP"],
)
def test_with_no_key_a_call_that_a_proxy_forwarded_is_refused(running, header):
    answer = running.http.get("/v1/users/ada", headers={header: "visitor"})
    assert answer.status_code == 401
    assert "GLOWPLUG_API_KEY" in answer.json()["detail"][0]["msg"]


@pytest.mark.parametrize(
    ("method", "path"),
    [("GET", "items/jazz-0/similar?k=3&"), ("POST", "recommendations?"), ("DELETE", "users/x?")],
)
def test_an_unknown_query_parameter_gets_a_422(running, method, path):
    answer = running.http.request(method, f"/v1/{path}kk=3", json={"user_id": "ada"})
    assert answer.status_code == 422
    assert answer.json()["detail"][0]["loc"] == ["query", "kk"]


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/v1/nothing", 404),
        ("/nothing", 404),
        ("/v1/feedback", 405),
        ("/v1/items/a/similar?k=0", 422),
    ],
)
def test_every_error_has_the_documented_body(running, path, status):
    answer = running.http.get(path)
    assert answer.status_code == status
    assert answer.json()["detail"][0].keys() >= {"loc", "msg", "type"}
    assert answer.headers.get("allow") == ("POST" if status == 405 else None)


def test_a_generated_typescript_client_compiles_and_gets_a_list(running, tmp_path):
    project = shutil.copytree(Path(__file__).parents[1] / "typescript", tmp_path / "client")
    (project / "openapi.json").write_text(running.http.get("/openapi.json").text)
    for command in (
        "npm ci --ignore-scripts --no-audit --no-fund",
        "npx openapi-typescript openapi.json --output api.d.ts",
        "npx tsc --strict --noEmit --module nodenext calls.ts",
        f"node main.js {running.stack.url}",
    ):
        done = subprocess.run(command.split(), cwd=project, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    assert [title.split()[0] for title in json.loads(done.stdout)] == ["Jazz", "Jazz"]
