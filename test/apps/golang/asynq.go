package main

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/hibiken/asynq"
)

func broker() asynq.RedisClientOpt { return asynq.RedisClientOpt{Addr: nodes[0]} }

func jobs() int { return must(strconv.Atoi(os.Getenv("JOBS"))) }

func asynqWork(context.Context) {
	ledger := must(os.OpenFile(os.Getenv("LEDGER"), os.O_WRONLY|os.O_APPEND, 0))
	defer ledger.Close()
	held := func() bool {
		_, err := os.Stat(ledger.Name() + ".hold")
		return err == nil
	}
	check(asynq.NewServer(broker(), asynq.Config{}).Run(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		number := must(strconv.Atoi(string(task.Payload())))
		must(fmt.Fprintln(ledger, "began", number))
		for number >= jobs()/2 && held() {
			time.Sleep(5 * time.Millisecond)
		}
		must(fmt.Fprintln(ledger, "done", number))
		return nil
	})))
}

func asynqEnqueue(ctx context.Context) {
	client := asynq.NewClient(broker())
	defer client.Close()
	for number := range jobs() {
		must(client.EnqueueContext(ctx, asynq.NewTask("ledger", []byte(strconv.Itoa(number)))))
	}
}

func asynqAudit(context.Context) {
	inspector := asynq.NewInspector(broker())
	defer inspector.Close()
	books := must(inspector.GetQueueInfo("default"))
	expect(books.ProcessedTotal, jobs())
	expect(books.FailedTotal, 0)
	expect(books.Size, 0)
}
