// Tau is tau's client in the library benchmark.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/anthropic"
)

type readArgs struct {
	Path string `json:"path"`
}

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func main() {
	var calls, arguments, text int
	read := agent.NewTool("read", "Read a file.", func(_ context.Context, a readArgs) (string, error) {
		calls, arguments = calls+1, arguments+len(a.Path)
		return strings.Repeat("fmt.Println(\"hello, world\") // 你好\n", 110), nil
	})
	write := agent.NewTool("write", "Write a file.", func(_ context.Context, a writeArgs) (string, error) {
		calls, arguments = calls+1, arguments+len(a.Content)
		return "ok", nil
	})
	model := anthropic.New(anthropic.Config{APIKey: "key", Model: llm.Info{ID: "m", BaseURL: os.Args[1], MaxTokens: 8192, ContextWindow: 2_000_000}})
	a := agent.New(agent.Config{Model: model, System: "Be brief.", Tools: []agent.Tool{read, write}})
	a.Subscribe(func(e agent.Event) {
		if u, ok := e.(agent.MessageUpdate); ok && u.Delta.Type == llm.TextDelta {
			text += len(u.Delta.Text)
		}
	})
	if _, err := a.Prompt(context.Background(), "go"); err != nil {
		log.Fatal(err)
	}
	fmt.Println(calls, arguments, text)
}
