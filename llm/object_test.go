package llm_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/llmtest"
)

type city struct {
	Name   string `json:"name"`
	People int64  `json:"people"`
}

func askCity(ctx context.Context, m llm.Model) (city, llm.Message, error) {
	return llm.Object[city](ctx, m, llm.Request{Messages: []llm.Message{llm.User("Norway's capital?")}})
}

func ExampleObject() {
	type capital struct {
		Name string `json:"name" jsonschema:"in the local language"`
	}
	model := llmtest.NewModel(llmtest.Say(`{"name": "Oslo"}`))
	answer, _, err := llm.Object[capital](context.Background(), model, llm.Request{Messages: []llm.Message{llm.User("Norway's capital?")}})
	fmt.Println(answer.Name, err)
	// Output: Oslo <nil>
}

func TestObjectReadsTheUsualForms(t *testing.T) {
	const bare = "{\"name\":\"```\",\"people\":9007199254740993}"
	for _, text := range []string{bare, "```json\r\n" + bare + "\r\n```", "Here:\n```JSON\n" + bare + "\n```\nDone.", "```" + bare + "```"} {
		m := llmtest.NewModel(llmtest.Say(text))
		got, reply, err := askCity(t.Context(), m)
		if err != nil || got != (city{"```", 9007199254740993}) || reply.Text() != bare || len(m.Requests()) != 1 {
			t.Errorf("%q: %v, %v", text, got, err)
		}
		if req := m.Last(); req.Schema == nil || !strings.Contains(req.System, `"people"`) {
			t.Errorf("the schema is missing from %+v", req)
		}
	}
}

func TestObjectRepairsOnceOnEveryAPI(t *testing.T) {
	for _, api := range llmtest.APIs() {
		s := llmtest.Serve(t, llmtest.Say(`{"name":"Oslo"}`), llmtest.Say(`{"name":"Oslo","people":7}`))
		got, reply, err := askCity(t.Context(), s.Client(api))
		if err != nil || got.People != 7 || reply.Usage.Output != 40 {
			t.Fatalf("%s: %v, %v, %+v", api, got, err, reply.Usage)
		}
		if sent := s.Last().Messages; len(sent) != 3 || sent[1].Text() != `{"name":"Oslo"}` || !strings.Contains(sent[2].Text(), "people") {
			t.Errorf("%s: the repair was asked with %+v", api, sent)
		}
	}
}

func TestObjectFailsWithTheRawText(t *testing.T) {
	for _, reply := range []llmtest.Reply{
		llmtest.Say("sorry"), llmtest.Say(""), llmtest.Say(`{"name":"a","people":1,"more":2}`), llmtest.Say(`{"name":"a","name":"b","people":1}`),
		{Text: `{"name":"a","people":1}`, Stop: llm.StopLength},
	} {
		m := llmtest.NewModel(reply)
		_, _, err := askCity(t.Context(), m)
		if e, ok := errors.AsType[*llm.SchemaError](err); !ok || e.Raw != reply.Text || len(m.Requests()) != 2 {
			t.Errorf("%q: %v after %d requests", reply.Text, err, len(m.Requests()))
		}
	}
}

func TestObjectDoesWithoutANativeSchemaThatIsRefused(t *testing.T) {
	m := llmtest.NewModel(failing(llm.ErrInvalid), llmtest.Say(`{"name":"Oslo","people":7}`))
	if got, _, err := askCity(t.Context(), m); err != nil || got.People != 7 || m.Last().Schema != nil {
		t.Errorf("%v, %v", got, err)
	}
}

func TestStructuredPassesCallsAndUsesTheRepairer(t *testing.T) {
	s, err := llm.NewStructured([]byte(`{"type":"array","items":{"$ref":"#/$defs/n"},"$defs":{"n":{"enum":[1,2]}}}`))
	if err != nil {
		t.Fatal(err)
	}
	s.Repairer = llmtest.NewModel(llmtest.Say("[1]"))
	m := llm.Wrap(llmtest.NewModel(llmtest.Call("ls", "{}"), llmtest.Say("[3]")), s.Do)
	req := llm.Request{Tools: []llm.ToolSpec{{Name: "ls"}}}
	if reply, err := m.Generate(t.Context(), req); err != nil || len(reply.ToolCalls()) != 1 {
		t.Errorf("%+v, %v", reply, err)
	}
	if reply, err := m.Generate(t.Context(), req); err != nil || reply.Text() != "[1]" {
		t.Errorf("%+v, %v", reply, err)
	}
}
