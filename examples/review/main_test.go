package main

import (
	"errors"
	"strings"
	"testing"

	"github.com/tau/tau/harness/graph"
	"github.com/tau/tau/llm/llmtest"
)

func TestAReviewIsPublishedOnlyOnceApproved(t *testing.T) {
	t.Chdir(t.TempDir())
	for verdict, published := range map[string]bool{"approve": true, "reject": false} {
		model := llmtest.NewModel(llmtest.Say("fine"), llmtest.Say("fine"), llmtest.Say("fine"), llmtest.Say("All is well."))
		var out strings.Builder
		command := func(name string) error {
			return run(t.Context(), model, []string{name, "pr"}, strings.NewReader("+x"), &out)
		}
		if err := command("start"); err != nil || !strings.Contains(out.String(), "waits") || strings.Contains(out.String(), "Published") {
			t.Fatalf("got %q, %v", &out, err)
		}
		if merged := model.Last().Messages[0].Text(); merged != "bugs: fine\n\nsecurity: fine\n\nmissing tests: fine" {
			t.Errorf("the findings were %q", merged)
		}
		if err := command(verdict); err != nil || strings.Contains(out.String(), "Published: All is well.") != published || len(model.Requests()) != 4 {
			t.Errorf("%s gave %q, %v", verdict, &out, err)
		}
		if err := command("approve"); !errors.Is(err, graph.ErrNotFound) {
			t.Errorf("a second verdict gave %v", err)
		}
	}
}
