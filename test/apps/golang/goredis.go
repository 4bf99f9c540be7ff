package main

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"
)

func useGoRedis(ctx context.Context) {
	plain := redis.NewClient(&redis.Options{Addr: nodes[0]})
	defer plain.Close()
	aware := redis.NewClusterClient(&redis.ClusterOptions{Addrs: nodes[1:2]})
	defer aware.Close()
	goRedisRoundTrip(ctx, plain, aware)
	goRedisRoundTrip(ctx, aware, plain)

	// A write through another node spoils a WATCH, and without one the transaction commits.
	for _, want := range []error{redis.TxFailedErr, nil} {
		expect(plain.Watch(ctx, func(tx *redis.Tx) error {
			if want != nil {
				check(aware.Set(ctx, "stock", 10, 0).Err())
			}
			_, err := tx.TxPipelined(ctx, func(p redis.Pipeliner) error {
				p.Decr(ctx, "stock")
				p.RPush(ctx, "orders", "one")
				return nil
			})
			return err
		}, "stock"), want)
	}
	expect(must(aware.Get(ctx, "stock").Int()), 9)
	expect(must(aware.LLen(ctx, "orders").Result()), 1)
}

func goRedisRoundTrip(ctx context.Context, writer, reader redis.UniversalClient) {
	keys, text := pages()
	pipe := writer.Pipeline()
	for _, key := range keys {
		pipe.Set(ctx, key, text[key], time.Hour)
	}
	must(pipe.Exec(ctx))
	take := redis.NewScript(`return redis.call("GETDEL", KEYS[1])`)
	for _, key := range keys {
		expect(must(reader.TTL(ctx, key).Result()) > 0, true)
		expect(must(take.Run(ctx, reader, []string{key}).Text()), text[key])
		expect(writer.Get(ctx, key).Err(), error(redis.Nil))
	}

	news := reader.Subscribe(ctx, "news")
	defer news.Close()
	must(news.Receive(ctx))
	check(writer.Publish(ctx, "news", "hello").Err())
	expect(must(news.ReceiveMessage(ctx)).Payload, "hello")
}
