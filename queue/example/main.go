// Example prints the changes of one topic: go run ./queue/example http://127.0.0.1:8470 TOPIC
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"tailrace/queue"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: example URL TOPIC, with any token in TAILRACE_TOKEN")
	}
	client, err := queue.Dial(os.Args[1], os.Getenv("TAILRACE_TOKEN"), nil)
	if err != nil {
		log.Fatal(err)
	}
	show := func(_ context.Context, m queue.Message) error {
		_, err := fmt.Printf("%s %q %q\n", m.Properties["MessageType"], m.Key, m.Body)
		return err
	}
	group := queue.Subscription{Group: "example", Topic: os.Args[2], FromOldest: true}
	log.Fatal(queue.Consume(context.Background(), client, group, queue.Handling{Handle: show}))
}
