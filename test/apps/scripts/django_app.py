"""django-redis: Django's cache, its sessions and a lock."""

import django
from django.conf import settings
from django.contrib.sessions.backends.cache import SessionStore
from django.core.cache import caches

from common import URLS, contend, expect

aliases = dict(zip(["default", *URLS[1:]], URLS))
settings.configure(
    SECRET_KEY="test",
    CACHES={alias: {"BACKEND": "django_redis.cache.RedisCache", "LOCATION": url} for alias, url in aliases.items()},
)
django.setup()
nodes = [caches[alias] for alias in aliases]
writer, reader = nodes[:2]

users = {f"user:{i}": {"id": i, "roles": ["reader"]} for i in range(100)}
writer.set_many(users)
expect(dict(reader.get_many(list(users))), users)
expect(0 < reader.ttl("user:7") <= 300, True)
expect(reader.add("user:7", "another"), False)
expect(reader.delete_pattern("user:*"), len(users))
expect(writer.get_or_set("user:7", "fresh"), "fresh")

writer.set("hits", 1)
expect(reader.incr("hits", 2), 3)

session = SessionStore()
session["cart"] = [1, 2]
session.save()
expect(reader.get(session.cache_key), {"cart": [1, 2]})

contend(nodes)
reader.clear()
expect(writer.get("hits"), None)
