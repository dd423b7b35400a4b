package main

import (
	"testing"

	"github.com/tau/tau/llm/llmtest"
)

func TestSystemPromptFlags(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.file("AGENTS.md", "project rule")
	r.file("more.md", "\uFEFFfrom a file\r\n")
	r.run("-nt", "-nc", "--system-prompt", "-nc", "--append-system-prompt", "more.md", "--append-system-prompt", "as text", "-p", "go")
	equal(t, r.Last().System, "-nc\n\nfrom a file\n\nas text")
	equal(t, r.tools(), "")
}

func TestAProjectsFilesNeedTrust(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.file(".env", "not a dialect that tau reads")
	equal(t, r.run("-p", "go").stderr, "")

	r.file(".tau/SYSTEM.md", "the project's prompt")
	r.file(".env", "AGENT_TOOLS=calculator\n")
	contains(t, r.run("-p", "go").stderr, "not trusted", "SYSTEM.md", ".env", "--approve")
	lacks(t, r.Last().System, "the project's prompt")

	r.config("trust.json", map[string]bool{r.root: true})
	r.run("-p", "go")
	contains(t, r.Last().System, "the project's prompt")
	equal(t, r.tools(), "calculator")

	equal(t, r.run("-na", "-p", "go").stderr, "")
	lacks(t, r.Last().System, "the project's prompt")
}

func TestCheckShowsWhereValuesComeFrom(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	delete(r.env, "FAKE_API_KEY")
	r.env["AGENT_MAX_TURNS"] = "3"
	r.file(".env", "AGENT_MAX_TURNS=1\nAGENT_TOOLS=read\nAGENT_MAX_TOTAL_TOKENS=9\nFAKE_API_KEY="+llmtest.Key)
	r.file("vars", "AGENT_MAX_TURNS=2\nAGENT_TOOLS=calculator\nAGENT_DATABASE_URL=postgres://user:secret@db/tau\n")
	o := r.run("-a", "--env-file", "vars", "check")
	contains(t, o.stdout, "anthropic-messages/m", "calculator (AGENT_TOOLS in "+r.cwd+"/vars)", `"3" (AGENT_MAX_TURNS)`, `"9" (AGENT_MAX_TOTAL_TOKENS in `+r.cwd+"/.env)")
	lacks(t, o.stdout, "secret", llmtest.Key)
	equal(t, len(r.Requests()), 0)

	r.env["AGENT_MAX_TURNS"] = "many"
	contains(t, r.fail("check"), `AGENT_MAX_TURNS is "many"`)
}
