"""RQ: work, enqueue or audit."""

import sys

from redis import Redis
from rq import Queue, Worker

from common import JOBS, URLS, expect, job

queue = Queue(connection=Redis.from_url(URLS[0]))


def work():
    Worker([queue], connection=queue.connection).work()


def enqueue():
    for number in range(JOBS):
        queue.enqueue(job, number)


def audit():
    finished = [queue.fetch_job(name) for name in queue.finished_job_registry.get_job_ids()]
    expect(sorted(each.return_value() for each in finished), [n * n for n in range(JOBS)])
    expect([queue.count, queue.started_job_registry.count, queue.failed_job_registry.count], [0, 0, 0])


{"work": work, "enqueue": enqueue, "audit": audit}[sys.argv[1]]()
