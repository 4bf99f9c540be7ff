"""Celery, with the cluster as broker and result store: a worker's app, enqueue or audit."""

import sys

from celery import Celery, chord
from redis import Redis

from common import JOBS, URLS, expect, job

app = Celery("celery_app", broker=URLS[0], backend=URLS[0])
square = app.task(job, name="square")


@app.task(name="total")
def total(squares):
    return sum(squares)


def enqueue():
    result = chord(square.s(number) for number in range(JOBS))(total.s())
    expect(result.get(timeout=80), sum(n * n for n in range(JOBS)))
    expect(len(app.control.ping(timeout=30, limit=1)), 1)


def audit():
    broker = Redis.from_url(URLS[0])
    expect([broker.llen("celery"), broker.hlen("unacked")], [0, 0])
    expect(len(broker.keys("celery-task-meta-*")), JOBS + 1)


if __name__ == "__main__":
    {"enqueue": enqueue, "audit": audit}[sys.argv[1]]()
