// node-redis: a cache, a transaction, pub/sub, a blocking pop and a consumer group.

const assert = require("node:assert/strict");
const { createClient } = require("redis");

async function main() {
  const nodes = process.env.NODES.split(",").map((node) => createClient({ url: `redis://${node}` }));
  await Promise.all(nodes.map((node) => node.connect()));
  const [writer, reader, subscriber] = nodes;

  const keys = Array.from({ length: 100 }, (_, i) => `page:${i}`);
  await Promise.all(keys.map((key) => writer.set(key, `text of ${key}`, { EX: 600 })));
  assert.deepEqual(await reader.mGet(keys), keys.map((key) => `text of ${key}`));
  assert.ok((await reader.ttl("page:7")) > 0);
  assert.equal(await reader.del(keys), keys.length);
  assert.equal(await writer.get("page:7"), null);

  assert.deepEqual(await writer.multi().hSet("user:1", "name", "a").incr("users").exec(), [1, 1]);
  assert.deepEqual({ ...(await reader.hGetAll("user:1")) }, { name: "a" });

  let hear;
  const heard = new Promise((resolve) => (hear = resolve));
  await subscriber.subscribe("news", hear);
  await writer.publish("news", "hello");
  assert.equal(await heard, "hello");

  const popped = reader.brPop("inbox", 60);
  await writer.lPush("inbox", "letter");
  assert.equal((await popped).element, "letter");

  await reader.xGroupCreate("events", "group", "$", { MKSTREAM: true });
  const read = reader.xReadGroup("group", "reader", { key: "events", id: ">" }, { BLOCK: 60000 });
  const id = await writer.xAdd("events", "*", { kind: "login" });
  assert.equal((await read)[0].messages[0].id, id);
  assert.equal(await writer.xAck("events", "group", id), 1);

  await Promise.all(nodes.map((node) => node.quit()));
}

// An await that never ends would otherwise look like success.
process.exitCode = 1;
main().then(() => (process.exitCode = 0));
