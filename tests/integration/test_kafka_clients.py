"""Apps that talk to Kafka themselves, with whatever client and settings they have."""

import json
import re
import secrets
import signal
import time

import confluent_kafka
import pytest
from kafka import KafkaProducer

from glowplug.contracts import limits
from glowplug.streaming.progress import lag
from tests.support.deployment import eventually, new_user


def feedback(user_id, item_id, **fields):
    event = {"v": 1, "kind": "feedback", "user_id": user_id, "item_id": item_id, "type": "like"}
    return json.dumps(event | fields).encode()


def feedback_count(running, user_id):
    return running.profile(user_id)["feedback_count"]


@pytest.mark.parametrize("codec", ["none", "gzip", "snappy", "lz4", "zstd"])
def test_librdkafka_with_any_codec_keeps_one_state_for_each_user(running, codec):
    """Its default partitioner is CRC32, and a record with no key may land anywhere."""
    producer = confluent_kafka.Producer(
        {"bootstrap.servers": running.settings.kafka, "compression.type": codec}
    )
    users = [new_user() for _ in range(8)]
    for user_id in users:
        producer.produce(running.topics.events, feedback(user_id, "keyed"), user_id)
        for partition in (0, 1):
            value = feedback(user_id, f"keyless-{partition}")
            producer.produce(running.topics.events, value, partition=partition)
        running.feedback(user_id, "http")
    assert producer.flush(30) == 0
    eventually(lambda: all(feedback_count(running, user_id) == 4 for user_id in users))


def test_an_aborted_transaction_is_never_applied(running):
    user_id = new_user()
    producer = confluent_kafka.Producer(
        {"bootstrap.servers": running.settings.kafka, "transactional.id": user_id}
    )
    producer.init_transactions()
    for item_id, end in [("a", producer.abort_transaction), ("b", producer.commit_transaction)]:
        producer.begin_transaction()
        partition = running.topics.home(user_id.encode())
        producer.produce(running.topics.events, feedback(user_id, item_id), partition=partition)
        producer.flush()
        end()
    facts = eventually(lambda: running.profile(user_id)["facts"])
    assert [fact["item_id"] for fact in facts] == ["b"]
    topics = running.topics
    eventually(lambda: lag(running.settings, topics.worker_group, topics.events) == 0)


def test_an_erasure_is_not_undone_by_a_stray_that_it_overtook(running):
    user_id = new_user()
    running.http.delete(f"/v1/users/{user_id}")
    producer = KafkaProducer(bootstrap_servers=running.settings.kafka)
    away = 1 - running.topics.home(user_id.encode())
    for item_id, age in [("earlier", 60), ("later", -1)]:
        sent = {"partition": away, "timestamp_ms": int((time.time() - age) * 1000)}
        producer.send(running.topics.events, feedback(user_id, item_id), **sent).get()
    producer.close()
    facts = eventually(lambda: running.profile(user_id)["facts"])
    assert [fact["item_id"] for fact in facts] == ["later"]


def test_a_backlog_of_the_largest_requests_does_not_overflow_a_commit(running):
    producer = KafkaProducer(
        bootstrap_servers=running.settings.kafka,
        compression_type="gzip",
        batch_size=2**20,
        linger_ms=500,
    )
    favourites = [secrets.token_hex(128) for _ in range(limits.CATEGORIES)]
    users = [f"large-{number}" for number in range(1500)]
    worker = running.services["bandit-worker"]
    pid = worker.pid
    worker.send_signal(signal.SIGSTOP)
    for user_id in users:
        request = {
            "kind": "request",
            "user_id": user_id,
            "k": 1,
            "favourite_categories": favourites,
        }
        producer.send(running.topics.events, json.dumps(request).encode(), user_id.encode())
    producer.close()
    worker.send_signal(signal.SIGCONT)
    assert running.profile(users[-1])["turns"] == 1
    assert worker.pid == pid


def test_bad_records_become_dead_letters_and_the_stream_goes_on(running):
    user_id = new_user()
    bad = {
        None: "no value",
        b"{oops": "malformed",
        b"\xff\xfe": "malformed",
        b'{"x": ' + b"[" * 100_000: "recursion|truncated",
        feedback(user_id, "x", v=2): "format version 2",
        feedback(user_id, "x", type="rating", value=99): "`value`",
        feedback(user_id, "x", type="love"): "`type` must be",
        feedback(user_id, "x", timestamp=9e10): "future",
        feedback(user_id, "x" * 300): r"\$\.item_id",
        feedback(user_id, "\ud800"): "surrogate|truncated",
        feedback(user_id, "x", pad=" " * limits.RECORD_BYTES): "larger than",
        json.dumps({"kind": "request", "user_id": user_id, "policy": "x"}).encode(): "`policy`",
    }
    producer = KafkaProducer(bootstrap_servers=running.settings.kafka)
    for value in (feedback(user_id, "before"), *bad, feedback(user_id, "after")):
        producer.send(running.topics.events, value, user_id.encode()).get()
    producer.send(running.topics.items, b'{"item_id": "other"}', user_id.encode()).get()
    producer.close()
    assert feedback_count(running, user_id) == 2

    def letters():
        filed = map(json.loads, running.run("dead-letters", "--json").splitlines())
        own = [letter for letter in filed if letter["key"] == user_id]
        assert len(own) == len(bad) + 1
        return own

    reasons = {running.topics.events: [], running.topics.items: []}
    for letter in eventually(letters):
        reasons[letter["topic"]].append(letter["reason"])
    for reason, pattern in zip(reasons[running.topics.events], bad.values(), strict=True):
        assert re.search(pattern, reason)
    assert reasons[running.topics.items] == ["the record's key must be its `item_id`"]
    assert "{oops" in running.run("dead-letters")
