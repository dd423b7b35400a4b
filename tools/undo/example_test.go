package undo_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/llm/llmtest"
	"github.com/tau/tau/tools"
	"github.com/tau/tau/tools/undo"
)

func Example() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)
	project := filepath.Join(dir, "project")

	store := undo.New(undo.Config{Dir: filepath.Join(dir, "checkpoints"), Project: project})
	defer store.Close()
	model := llmtest.NewModel(llmtest.Call("write", map[string]any{"path": "draft.md", "content": "..."}), llmtest.Say("Done."))
	a := agent.New(agent.Config{Model: model, Tools: tools.Default(project), Hooks: []agent.Hook{store.Hook(nil)}})
	_, _ = a.Prompt(context.Background(), "Write a draft.")

	turns, _ := store.Turns()
	fmt.Println(turns[0].Prompt)
	fmt.Println(store.Undo(turns[:1], undo.Refuse))
	// Output:
	// Write a draft.
	// removed draft.md <nil>
}
