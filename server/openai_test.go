package server

import (
	"strings"
	"testing"

	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/llmtest"
)

const completions = "POST /v1/chat/completions"

func TestACompletionRunsTheClientsConversation(t *testing.T) {
	r := newRig(t)
	got := r.want(200, ann, completions, `{"model":"any","top_p":1,"max_tokens":9,"messages":[
		{"role":"system","content":"Rhyme."},{"role":"user","content":"a"},{"role":"assistant","content":null},
		{"role":"user","content":[{"type":"text","text":"b"},{"type":"image_url","image_url":{"url":"data:image/png;base64,R0lGODlhAQABAAAAACw="}}]}]}`)
	equal(t, got.get("[model,choices.0.message.content,choices.0.finish_reason,usage.total_tokens]"), `["any","a+b","stop",120]`)
	contains(t, r.Last().System, "You are tau", "Rhyme.")
	equal(t, r.Last().MaxTokens, 9)
	equal(t, r.Last().Messages[2].Content[1].(llm.Image).MIMEType, "image/gif")
	equal(t, r.want(200, ann, "GET /api/sessions", "").get("sessions"), "[]")

	for extra, says := range map[string]string{
		`"tools":[{}]`: "own tools", `"n":2`: "one answer", `"response_format":{"type":"json_object"}`: "in text",
		`"messages":[{"role":"tool","content":"a"}]`: "role", `"messages":[{"role":"user","content":7}]`: "string or an array",
		`"messages":[{"role":"user","content":[{"type":"image_url","image_url":{"url":"` + r.url + `"}}]}]`: "fetches none",
	} {
		contains(t, r.want(400, ann, completions, "{"+extra+"}").get("error.message"), says)
	}
}

func TestAStreamedCompletionNeverPassesOffAFailureAsAnAnswer(t *testing.T) {
	r := newRig(t)
	const body = `{"stream":true,"stream_options":{"include_usage":true},"messages":[{"role":"user","content":"a"}]}`
	r.Play(llmtest.Reply{Text: "Wait.", Calls: llmtest.Call("none", "{}").Calls}, llmtest.Say("Done."))
	contains(t, r.want(200, ann, completions, body).body, `{"content":"Wait.","role":"assistant"}`, `{"content":"\n\nDone."}`, `"finish_reason":"stop"`, `"total_tokens":240`, "[DONE]")

	r.Play(llmtest.Reply{Err: &llm.Error{Kind: llm.ErrQuota}})
	equal(t, r.want(502, ann, completions, body).header.Get("X-Should-Retry"), "false")

	r.Play(llmtest.Reply{Text: "Half", Err: &llm.Error{Kind: llm.ErrNetwork}}, llmtest.Say("Again"))
	got := r.want(200, ann, completions, body).body
	contains(t, got, "broke off")
	equal(t, strings.Contains(got, "Again") || strings.Contains(got, "[DONE]"), false)
}
