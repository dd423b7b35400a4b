package examples

import (
	"strings"
	"testing"

	"github.com/tau/tau/llm/llmtest"
)

func TestCustomTau(t *testing.T) {
	if testing.Short() {
		t.Skip("it links all of tau")
	}
	t.Parallel()
	server := llmtest.Serve(t, llmtest.Call("deploy", "{}"), llmtest.Say("I did not deploy."))
	cmd := starter(t, "customtau", server)
	cmd.Args = append(cmd.Args, "--stage", "live", "-p", "/stage", "Ship it")
	out, err := cmd.CombinedOutput()
	if err != nil || !strings.Contains(string(out), "The stage is live\nI did not deploy.") {
		t.Fatalf("%v: %s", err, out)
	}
	if got := server.Last().Messages[2].Text(); got != "The user did not agree." {
		t.Errorf("with nobody to ask, the tool said %q", got)
	}
}
