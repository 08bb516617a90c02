"""The peer for HTTP: FastAPI and aiokafka, echoing a body through the broker and a second process.

Its writes are as durable as Glowplug's, but it keeps no state and computes nothing.
"""

import asyncio
import sys
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import uvicorn
import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from fastapi import FastAPI, Request, Response

role, kafka, questions, answers, port = sys.argv[1:]
waiting: dict[bytes, asyncio.Future[bytes]] = {}


@asynccontextmanager
async def clients(topic: str) -> AsyncIterator[tuple[AIOKafkaProducer, AIOKafkaConsumer]]:
    async with (
        AIOKafkaProducer(bootstrap_servers=kafka, enable_idempotence=True) as producer,
        AIOKafkaConsumer(topic, bootstrap_servers=kafka, auto_offset_reset="earliest") as consumer,
    ):
        yield producer, consumer


async def echo() -> None:
    async with clients(questions) as (producer, consumer):
        async for record in consumer:
            await producer.send(answers, record.value, record.key)


@asynccontextmanager
async def lifespan(app: FastAPI) -> AsyncIterator[None]:
    async with clients(answers) as (app.state.producer, consumer):

        async def deliver() -> None:
            async for record in consumer:
                waiting.pop(record.key).set_result(record.value)

        delivering = asyncio.create_task(deliver())
        yield
        delivering.cancel()


app = FastAPI(lifespan=lifespan)


@app.post("/v1/recommendations")
async def ask(request: Request) -> Response:
    key = uuid.uuid4().bytes
    answer = waiting[key] = asyncio.get_running_loop().create_future()
    await app.state.producer.send(questions, await request.body(), key)
    return Response(await answer, media_type="application/json")


if role == "api":
    uvicorn.run(app, port=int(port), log_level="warning", access_log=False)
else:
    uvloop.run(echo())
