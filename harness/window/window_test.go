package window_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/harness/window"
	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/llmtest"
)

func ExampleSize() {
	model := llmtest.NewModel()
	a := agent.New(agent.Config{Model: model, Hooks: []agent.Hook{window.Size{Messages: 4}.Hook()}})
	for _, prompt := range []string{"one", "two", "three"} {
		_, _ = a.Prompt(context.Background(), prompt)
	}
	fmt.Println(model.Last().Messages[0].Text(), len(a.Messages()))
	// Output: two 6
}

// sent returns what hook sends of a conversation whose messages are words. A user's start with u.
func sent(t *testing.T, hook agent.Hook, conversation string) string {
	t.Helper()
	req := llm.Request{System: "system"}
	for word := range strings.FieldsSeq(conversation) {
		m := llm.User(word)
		if word[0] != 'u' {
			m.Role = llm.RoleAssistant
		}
		req.Messages = append(req.Messages, m)
	}
	var words []string
	if _, err := hook.Model(t.Context(), req, func(_ context.Context, req llm.Request) (llm.Message, error) {
		for _, m := range req.Messages {
			words = append(words, m.Text())
		}
		return llm.Message{}, nil
	}); err != nil {
		t.Fatal(err)
	}
	return strings.Join(words, " ")
}

func TestSizeKeepsWholeTurns(t *testing.T) {
	const talk = "s u1 a u2 字字 b u3 c"
	for size, want := range map[window.Size]string{
		{}: talk, {Messages: 1}: "u3 c", {Messages: 4}: "u3 c", {Messages: 5}: "u2 字字 b u3 c", {Messages: 7}: talk[2:],
		{Characters: 1}: "u3 c", {Characters: 7}: "u3 c", {Characters: 8}: "u2 字字 b u3 c",
	} {
		if got := sent(t, size.Hook(), talk); got != want {
			t.Errorf("%+v: %q, want %q", size, got, want)
		}
	}
}

func TestTokensCountAllAndSummariseWithinTheRest(t *testing.T) {
	count := func(req llm.Request) int {
		n := len(req.System)
		for _, m := range req.Messages {
			n += len(m.Text())
		}
		return n
	}
	talk := "u1 " + strings.Repeat("a", 100) + " u2 b u3"
	for limit, want := range map[int]string{1: "u3", 10: "u3", 11: "u2 b u3", 113: talk} {
		if got := sent(t, window.Tokens{Max: limit, Count: count}.Hook(), talk); got != want {
			t.Errorf("%d: %q, want %q", limit, got, want)
		}
	}
	var asked []string
	hook := window.Tokens{Max: 11 + 47 + 6, Count: count, Summarize: func(_ context.Context, dropped []llm.Message, spare int) (string, error) {
		asked = append(asked, fmt.Sprint(dropped[0].Text(), " ", len(dropped), " ", spare))
		return "<" + dropped[0].Text() + " and much more", nil
	}}.Hook()
	for _, first := range []string{"u1", "u1", "u9"} {
		if got, want := sent(t, hook, first+talk[2:]), "<conversation_summary>\n&lt;"+first+"\n</conversation_summary> u2 b u3"; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	if got := strings.Join(asked, ", "); got != "u1 2 6, u9 2 6" {
		t.Errorf("summaries: %s", got)
	}
}
