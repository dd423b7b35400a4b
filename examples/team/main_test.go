package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/tau/tau/llm/llmtest"
)

func TestBothAgentsAreHeard(t *testing.T) {
	model := llmtest.NewModel(llmtest.Call("critic", `{"task":"It starts quite fast now."}`), llmtest.Say("Drop the hedge."), llmtest.Say("It starts fast."))
	var out strings.Builder
	err := run(t.Context(), model, "a note", &out)
	if err != nil || !regexp.MustCompile(`^critic-\w+: Drop the hedge.\nwriter: It starts fast.\n$`).MatchString(out.String()) {
		t.Errorf("got %q, %v", &out, err)
	}
}
