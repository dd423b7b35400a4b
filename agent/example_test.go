package agent_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/llmtest"
)

func Example() {
	type args struct {
		City string `json:"city" jsonschema:"the city to look up"`
	}
	weather := agent.NewTool("weather", "Look up the weather.", func(_ context.Context, a args) (string, error) {
		fmt.Println("looking up", a.City)
		return "-3 °C", nil
	})
	model := llmtest.NewModel(llmtest.Call("weather", args{"Oslo"}), llmtest.Say("Yes: it is -3 °C."))

	a := agent.New(agent.Config{Model: model, System: "Be brief.", Tools: []agent.Tool{weather}})
	result, err := a.Prompt(context.Background(), "Do I need a coat in Oslo?")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(result.Text)
	// Output:
	// looking up Oslo
	// Yes: it is -3 °C.
}

func ExampleHook() {
	noDeploys := agent.Hook{Tool: func(ctx context.Context, call llm.ToolCall, next agent.ToolFunc) (agent.ToolResult, error) {
		if call.Name == "deploy" {
			return agent.ToolResult{}, errors.New("no deploys on a Friday")
		}
		return next(ctx, call)
	}}
	model := llmtest.NewModel(llmtest.Call("deploy", "{}"), llmtest.Say("It must wait."))

	a := agent.New(agent.Config{Model: model, Hooks: []agent.Hook{noDeploys}})
	for event, err := range a.Stream(context.Background(), "Ship it") {
		if err != nil {
			log.Fatal(err)
		}
		if end, ok := event.(agent.ToolEnd); ok {
			fmt.Println(end.Result.Text())
		}
	}
	// Output: no deploys on a Friday
}
