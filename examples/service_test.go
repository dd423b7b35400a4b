package examples

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/llmtest"
)

func TestCIGatesOnTheExitStatus(t *testing.T) {
	t.Parallel()
	server := llmtest.Serve(t)
	built := starter(t, "ci", server)
	found := func(blocking string) llmtest.Reply {
		answer := `{"findings":[{"file":"a.go","line":3,"problem":"nil map\n::error::x","blocking":` + blocking + `}]}`
		return llmtest.Reply{Func: func(req llm.Request) llmtest.Reply {
			if len(req.Tools) > 0 {
				return llmtest.Call(req.Tools[0].Name, answer)
			}
			return llmtest.Say(answer)
		}}
	}
	for _, c := range []struct {
		diff   string
		reply  llmtest.Reply
		status int
		says   string
	}{
		{"+x", found("false"), 0, `note "a.go" line 3: "nil map\n::error::x"`},
		{"+x", found("true"), 1, "BLOCKS"},
		{"\n", found("true"), 0, ""},
		{"+x", llmtest.Reply{Err: &llm.Error{Kind: llm.ErrAuth}}, 2, "no review"},
		{strings.Repeat("+x\n", 200_000), found("false"), 2, "split the change"},
	} {
		server.Play(c.reply)
		cmd := exec.CommandContext(t.Context(), built.Path)
		cmd.Env, cmd.Stdin = built.Env, strings.NewReader(c.diff)
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != c.status || !strings.Contains(string(out), c.says) {
			t.Errorf("got %v and %q, want %d and %q", cmd.ProcessState, out, c.status, c.says)
		}
	}
}

func TestSlackBot(t *testing.T) {
	if os.Getenv("TAU_TEST_ALL") == "" {
		t.Skip("builds a module of its own: set TAU_TEST_ALL")
	}
	t.Parallel()
	if out, err := exec.CommandContext(t.Context(), "go", "test", "-C", "slackbot", ".").CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
