// Hello asks one question. Set a provider's key, and perhaps AI_PROVIDER and AI_MODEL.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/llm/catalog"
)

func main() {
	ctx := context.Background()
	model, err := catalog.FromEnv(ctx)
	if err != nil {
		log.Fatal(err)
	}
	result, err := agent.New(agent.Config{Model: model}).Prompt(ctx, "Say hello in three languages.")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text)
}
