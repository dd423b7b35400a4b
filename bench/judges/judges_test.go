package judges

import (
	"encoding/json"
	"net/url"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/llmtest"
)

const (
	system, prompt, result = "Be brief.", "What is in \"a.txt\"?", "你好\n"
	toolName, toolAbout    = "read", "Read a file."
	schemaText             = `{"type":"object","properties":{"path":{"type":"string"}},"required":["path"],"additionalProperties":false}`
	png                    = "iVBORw0KGgo="
	maxTokens              = 4000
)

// heard is a reply as an SDK read it.
type heard struct {
	Thinking, Text, Tool, Arguments, Stop string
	Input, Cached, Output                 int64
}

var script = llmtest.Reply{
	Thinking: "I should read it.", Text: "Reading \"a.txt\" 😀", Chunk: 3,
	Calls: []llm.ToolCall{{ID: "call_1", Name: toolName, Arguments: `{"path":"a.txt"}`}},
	Usage: llm.Usage{Input: 100, CacheRead: 900, Output: 20},
}

func schema() (v map[string]any) {
	if err := json.Unmarshal([]byte(schemaText), &v); err != nil {
		panic(err)
	}
	return v
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// judge checks what an SDK heard, and compares its last request with that of
// tau's model. The input count is the API's, with or without cached tokens.
func judge(t *testing.T, s *llmtest.Server, m llm.Model, got heard, stop string, input int64) {
	t.Helper()
	if diff := cmp.Diff(heard{script.Thinking, script.Text, toolName, script.Calls[0].Arguments, stop, input, 900, 20}, got); diff != "" {
		t.Errorf("the SDK misread the server (-sent +read):\n%s", diff)
	}
	theirs := s.LastExchange()
	req := llm.Request{
		System: system, Thinking: llm.LevelLow, MaxTokens: maxTokens, Schema: json.RawMessage(schemaText),
		Tools:    []llm.ToolSpec{{Name: toolName, Description: toolAbout, Schema: json.RawMessage(schemaText)}},
		Messages: []llm.Message{llm.User(prompt, llm.Image{MIMEType: "image/png", Data: png})},
	}
	reply, err := m.Generate(t.Context(), req)
	must(t, err)
	req.Messages = append(req.Messages, reply,
		llm.Message{Role: llm.RoleToolResult, ToolCallID: reply.ToolCalls()[0].ID, Content: []llm.Part{llm.Text{Text: result}}})
	_, err = m.Generate(t.Context(), req)
	must(t, err)
	if diff := cmp.Diff(plain(t, theirs), plain(t, s.LastExchange())); diff != "" {
		t.Errorf("the requests differ (-SDK +tau):\n%s", diff)
	}
}

func plain(t *testing.T, e llmtest.Exchange) []any {
	var body any
	must(t, json.Unmarshal(e.Body, &body))
	u, err := url.Parse(e.URL)
	must(t, err)
	return []any{u.EscapedPath(), u.Query(), body}
}

func describe(s *llmtest.Server, api, id string) llm.Info {
	m := s.Info(api)
	m.ID = id
	return m
}
