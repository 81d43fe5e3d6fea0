// Command fetch puts the stock RocketMQ releases into the user's cache folder.
package main

import (
	"context"
	"log"

	"github.com/routebook/routebook/test/internal/rocketmq"
)

func main() {
	for _, version := range rocketmq.Versions {
		if _, err := rocketmq.Fetch(context.Background(), version); err != nil {
			log.Fatal(err)
		}
	}
}
