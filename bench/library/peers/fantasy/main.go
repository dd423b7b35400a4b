// Fantasy is fantasy's client in the library benchmark.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"strings"

	"charm.land/fantasy"
	"charm.land/fantasy/providers/anthropic"
)

type readArgs struct {
	Path string `json:"path"`
}

type writeArgs struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

func main() {
	ctx := context.Background()
	var calls, arguments, text int
	read := fantasy.NewAgentTool("read", "Read a file.", func(_ context.Context, a readArgs, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
		calls, arguments = calls+1, arguments+len(a.Path)
		return fantasy.NewTextResponse(strings.Repeat("fmt.Println(\"hello, world\") // 你好\n", 110)), nil
	})
	write := fantasy.NewAgentTool("write", "Write a file.", func(_ context.Context, a writeArgs, _ fantasy.ToolCall) (fantasy.ToolResponse, error) {
		calls, arguments = calls+1, arguments+len(a.Content)
		return fantasy.NewTextResponse("ok"), nil
	})
	provider, err := anthropic.New(anthropic.WithAPIKey("key"), anthropic.WithBaseURL(os.Args[1]))
	if err != nil {
		log.Fatal(err)
	}
	model, err := provider.LanguageModel(ctx, "m")
	if err != nil {
		log.Fatal(err)
	}
	a := fantasy.NewAgent(model, fantasy.WithSystemPrompt("Be brief."), fantasy.WithTools(read, write))
	_, err = a.Stream(ctx, fantasy.AgentStreamCall{Prompt: "go", OnTextDelta: func(_, delta string) error {
		text += len(delta)
		return nil
	}})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(calls, arguments, text)
}
