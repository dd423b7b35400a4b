package schema_test

import (
	"testing"

	"github.com/tau/tau/internal/schema"
)

type args struct {
	Path  string `json:"path" jsonschema:"where"`
	Limit *int   `json:"limit,omitempty"`
	Edits []struct {
		All bool `json:"all"`
	} `json:"edits"`
}

func TestForGivesOneTypeAField(t *testing.T) {
	const want = `{"type":"object","properties":{"path":{"type":"string","description":"where"},"limit":{"type":"integer"},` +
		`"edits":{"type":"array","items":{"type":"object","properties":{"all":{"type":"boolean"}},"required":["all"],"additionalProperties":false}}},` +
		`"required":["path","edits"],"additionalProperties":false}`
	if got, err := schema.For[args](); string(got) != want || err != nil {
		t.Errorf("got %s, %v", got, err)
	}
}

func TestCompileFetchesNothing(t *testing.T) {
	if _, err := schema.Compile([]byte(`{"$ref":"https://example.invalid/schema"}`)); err == nil {
		t.Error("a remote reference was accepted")
	}
}

// What Conform accepts is valid, and what is valid comes back unchanged.
func FuzzConform(f *testing.F) {
	f.Add(`{"path":5,"limit":"7","edits":"[{\"all\":\"true\"}]"}`)
	f.Add(`{"path":"a","limit":null,"edits":[]}`)
	text, _ := schema.For[args]()
	s, err := schema.Compile(text)
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, data string) {
		got, err := s.Conform([]byte(data))
		if (err == nil) != (s.Validate(got) == nil) || s.Validate([]byte(data)) == nil && string(got) != data {
			t.Errorf("%s became %s, %v", data, got, err)
		}
	})
}
