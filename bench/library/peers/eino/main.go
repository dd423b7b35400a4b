// Eino is eino's client in the library benchmark.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"strings"

	"github.com/cloudwego/eino-ext/components/model/claude"
	"github.com/cloudwego/eino/components/tool"
	"github.com/cloudwego/eino/components/tool/utils"
	"github.com/cloudwego/eino/compose"
	"github.com/cloudwego/eino/flow/agent/react"
	"github.com/cloudwego/eino/schema"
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
	read := must(utils.InferTool("read", "Read a file.", func(_ context.Context, a readArgs) (string, error) {
		calls, arguments = calls+1, arguments+len(a.Path)
		return strings.Repeat("fmt.Println(\"hello, world\") // 你好\n", 110), nil
	}))
	write := must(utils.InferTool("write", "Write a file.", func(_ context.Context, a writeArgs) (string, error) {
		calls, arguments = calls+1, arguments+len(a.Content)
		return "ok", nil
	}))
	model := must(claude.NewChatModel(ctx, &claude.Config{APIKey: "key", BaseURL: &os.Args[1], Model: "m", MaxTokens: 8192}))
	a := must(react.NewAgent(ctx, &react.AgentConfig{
		ToolCallingModel: model, MaxStep: 1000, ToolsConfig: compose.ToolsNodeConfig{Tools: []tool.BaseTool{read, write}},
	}))
	stream := must(a.Stream(ctx, []*schema.Message{schema.SystemMessage("Be brief."), schema.UserMessage("go")}))
	defer stream.Close()
	for {
		piece, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			break
		}
		text += len(must(piece, err).Content)
	}
	fmt.Println(calls, arguments, text)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
