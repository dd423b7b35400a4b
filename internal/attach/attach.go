// Package attach adds text to a user's turn. There, unlike in the system prompt,
// it leaves the bytes of earlier requests as they were, and so in the provider's cache.
package attach

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/internal/jsonx"
	"github.com/tau/tau/llm"
)

// Role is that of attached messages: pi's role for text that a host adds.
const Role llm.Role = "custom"

// Hook returns a hook that gives find the user's text of each prompt, and puts
// what it returns after the prompt. History keeps that as a message of customType
// kind, which the model reads and front ends do not show.
func Hook(kind string, find func(ctx context.Context, text string) ([]string, error)) agent.Hook {
	extra := append(jsonx.AppendString([]byte(`{"customType":`), kind), `,"display":false}`...)
	return agent.Hook{Run: func(ctx context.Context, prompt []llm.Message, next agent.RunFunc) (agent.Result, error) {
		var text string
		for _, m := range prompt {
			if m.Role == llm.RoleUser {
				text = m.Text()
			}
		}
		if text == "" {
			return next(ctx, prompt)
		}
		found, err := find(ctx, text)
		if err != nil {
			return agent.Result{}, err
		}
		if len(found) > 0 {
			content := []llm.Part{llm.Text{Text: strings.Join(found, "\n")}}
			prompt = append(slices.Clip(prompt), llm.Message{Role: Role, Content: content, Time: time.Now(), Extra: extra})
		}
		return next(ctx, prompt)
	}}
}

// Escape returns text as the content of an element, which it can neither close nor add to.
func Escape(text string) string {
	return strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(text)
}
