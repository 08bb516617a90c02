"""Fails when an upgrade of Faust or aiokafka changes a private part that Glowplug rests on.

Then read the library's new code, mend `streaming/internals.py`, run `make chaos`, and update the
pins here. `test_commit.py` tests what these parts do, on a real broker.
"""

import asyncio
import inspect
import math

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.record.default_records import DefaultRecordBatch

from glowplug.streaming import internals

SUBCLASSES = [
    one
    for one in vars(internals).values()
    if inspect.isclass(one) and one.__module__ == internals.__name__ and not issubclass(one, tuple)
]
OUR_OWN = {"kafka", "partition", "read_from", "commit_progress", "__init__"}
OVERRIDES = [
    (one, name)
    for one in SUBCLASSES
    for name, member in vars(one).items()
    if inspect.isfunction(member) and name not in OUR_OWN and not name.startswith("__")
]


@pytest.mark.parametrize(("subclass", "name"), OVERRIDES)
def test_each_override_still_overrides_a_method_with_the_same_parameters(subclass, name):
    ours, theirs = getattr(subclass, name), getattr(subclass.__base__, name)
    assert list(inspect.signature(ours).parameters) == list(inspect.signature(theirs).parameters)


def test_faust_still_needs_the_name_that_aiokafka_dropped():
    assert "import parse_kafka_version" in inspect.getsource(internals.driver)


def with_producer(check, **options):
    async def run():
        producer = AIOKafkaProducer(bootstrap_servers="127.0.0.1:1", **options)  # Never started.
        try:
            check(producer)
        finally:
            await producer.stop()

    asyncio.run(run())


def test_a_batch_carries_the_identity_and_sequence_that_it_was_signed_with():
    def check(producer):
        batch = producer.create_batch()
        batch.append(timestamp=None, key=b"key", value=b"value")
        internals.sign(batch, internals.ProducerIdentity(7, 8), 9)
        sent = DefaultRecordBatch(batch._build())
        assert (sent.producer_id, sent.producer_epoch, sent.base_sequence) == (7, 8, 9)

    with_producer(check)


def test_a_producer_that_assumed_an_identity_has_no_need_to_ask_for_one():
    def check(producer):
        internals.assume_identity(producer, internals.ProducerIdentity(7, 8))
        assert internals.identity_of(producer) == (7, 8)
        assert producer._txn_manager.has_pid()

    with_producer(check, transactional_id="lease")


def test_a_batchs_time_to_live_is_still_where_it_is_lifted():
    def check(producer):
        assert producer._message_accumulator._batch_ttl < math.inf
        internals.retry_for_ever(producer)
        assert "self._batch_ttl" in inspect.getsource(producer._message_accumulator._append_batch)

    with_producer(check)
