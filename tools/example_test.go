package tools_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/llm/llmtest"
	"github.com/tau/tau/tools"
)

func Example() {
	dir, err := os.MkdirTemp("", "project")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	set := tools.New(tools.Config{Dir: dir})
	defer set.Close()
	model := llmtest.NewModel(
		llmtest.Call("write", map[string]any{"path": "notes/todo.md", "content": "buy milk\n"}),
		llmtest.Call("grep", map[string]any{"pattern": "milk"}),
		llmtest.Say("Noted."))
	a := agent.New(agent.Config{Model: model, Tools: append(set.Default(), set.Search()...)})
	a.Subscribe(func(e agent.Event) {
		if end, ok := e.(agent.ToolEnd); ok {
			fmt.Println(end.Result.Text())
		}
	})
	if _, err := a.Prompt(context.Background(), "Remind me to buy milk."); err != nil {
		fmt.Println(err)
	}
	// Output:
	// Wrote 9 bytes to notes/todo.md
	// notes/todo.md:1: buy milk
}
