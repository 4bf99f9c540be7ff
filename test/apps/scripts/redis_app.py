"""redis-py: a cache, optimistic transactions, pub/sub and its lock."""

from concurrent.futures import ThreadPoolExecutor

import redis

from common import URLS, contend, expect

nodes = [redis.Redis.from_url(url) for url in URLS]
writer, reader = nodes[:2]

pages = {f"page:{i}".encode(): bytes([i]) * 100 for i in range(100)}
with writer.pipeline() as pipe:
    for key, page in pages.items():
        pipe.set(key, page, ex=600)
    pipe.execute()
expect(reader.mget(list(pages)), list(pages.values()))
expect(0 < reader.ttl("page:7") <= 600, True)
expect(set(reader.scan_iter("page:*")), set(pages))
expect(reader.delete(*pages), len(pages))
expect(writer.get("page:7"), None)


def transfer(pipe):
    balance = int(pipe.get("from"))
    pipe.multi()
    pipe.set("from", balance - 1).incr("to")


writer.set("from", 100)
with ThreadPoolExecutor(len(nodes)) as pool:
    list(pool.map(lambda node: node.transaction(transfer, "from"), nodes * 4))
expect(reader.mget("from", "to"), [b"80", b"20"])

with reader.pubsub() as news:
    news.subscribe("news")
    expect(news.get_message(timeout=60)["type"], "subscribe")
    writer.publish("news", "hello")
    expect(news.get_message(timeout=60)["data"], b"hello")

contend(nodes)
