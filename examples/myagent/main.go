// Myagent is a small coding agent on package agent alone. Each line that you type
// is a prompt or, while the agent works, steers it.
package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/catalog"
	"github.com/tau/tau/tools"
)

func main() {
	ctx := context.Background()
	model, err := catalog.FromEnv(ctx)
	if err != nil {
		log.Fatal(err)
	}
	a := agent.New(agent.Config{
		Model:  model,
		System: "You are a coding assistant. Read before you write, and be brief.",
		Tools:  []agent.Tool{tools.Read("."), tools.Write("."), tools.Bash(".")},
		Hooks:  []agent.Hook{{Model: trim, Tool: noPush}},
	})
	a.Subscribe(show)

	var runs sync.WaitGroup
	defer runs.Wait()
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		if strings.TrimSpace(lines.Text()) == "" || a.Steer(llm.User(lines.Text())) {
			continue // a busy agent reads it after its current tools
		}
		run, err := a.Begin(ctx) // an idle one starts on what is queued
		if err != nil {
			log.Fatal(err)
		}
		runs.Go(func() {
			if _, err := run(); err != nil {
				log.Print(err)
			}
		})
	}
}

func show(e agent.Event) {
	switch e := e.(type) {
	case agent.MessageUpdate:
		if e.Delta.Type == llm.TextDelta {
			fmt.Print(e.Delta.Text)
		}
	case agent.ToolStart:
		fmt.Printf("\n[%s %s]\n", e.Name, e.Args)
	case agent.Settled:
		fmt.Print("\n> ")
	}
}

// trim sends about the last 40 messages. It cuts only before a user's message,
// and so never between a call and its result.
func trim(ctx context.Context, req llm.Request, next llm.Func) (llm.Message, error) {
	for i, m := range slices.Backward(req.Messages) {
		if m.Role == llm.RoleUser && len(req.Messages)-i >= 40 {
			req.Messages = req.Messages[i:]
			break
		}
	}
	return next(ctx, req)
}

// noPush blocks a command. The model gets the error's text, and goes on.
// For rules that hold however a command is spelt, see sandbox.Rules.
func noPush(ctx context.Context, call llm.ToolCall, next agent.ToolFunc) (agent.ToolResult, error) {
	var args struct {
		Command string `json:"command"`
	}
	if call.Name == "bash" && call.Decode(&args) == nil && strings.Contains(args.Command, "git push") {
		return agent.ToolResult{}, errors.New("blocked: the user pushes by hand")
	}
	return next(ctx, call)
}
