// Package wiretest gives the clients' tests a host that answers with fixed bytes, and needs no network.
package wiretest

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/tau/tau/llm"
)

// A Host answers every request with Stream, and keeps the latest.
type Host struct {
	Stream  string
	Request *http.Request
	Body    string
}

// SSE returns a host that sends each of events as the data of one.
func SSE(events ...string) *Host {
	return &Host{Stream: "data: " + strings.Join(events, "\n\ndata: ") + "\n\n"}
}

// Client returns an HTTP client that reaches only h.
func (h *Host) Client() *http.Client { return &http.Client{Transport: h} }

// RoundTrip implements [http.RoundTripper].
func (h *Host) RoundTrip(r *http.Request) (*http.Response, error) {
	body, err := io.ReadAll(r.Body)
	h.Request, h.Body = r, string(body)
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(h.Stream))}, err
}

// Sent checks the latest request. It takes pairs of a gjson path and the JSON
// text there, which is "" for a field that must be absent.
func (h *Host) Sent(t testing.TB, pairs ...string) {
	t.Helper()
	if !gjson.Valid(h.Body) {
		t.Fatalf("the request is not JSON: %s", h.Body)
	}
	for i := 0; i < len(pairs); i += 2 {
		if got := gjson.Get(h.Body, pairs[i]).Raw; got != pairs[i+1] {
			t.Errorf("%s\n got %s\nwant %s", pairs[i], got, pairs[i+1])
		}
	}
}

// Ask sends req, with a prompt if it has no messages, and fails the test on an error.
func Ask(t testing.TB, m llm.Model, req llm.Request) llm.Message {
	t.Helper()
	reply, err := Try(t, m, req)
	if err != nil {
		t.Fatal(err)
	}
	return reply
}

// Try is [Ask] for calls that may fail.
func Try(t testing.TB, m llm.Model, req llm.Request) (llm.Message, error) {
	if req.Messages == nil {
		req.Messages = []llm.Message{llm.User("hi")}
	}
	return m.Generate(t.Context(), req)
}

// Replay sends reply back after saving and loading it, as a resumed session does.
// It is the second message of the request.
func Replay(t testing.TB, m llm.Model, reply llm.Message) {
	t.Helper()
	saved, err := reply.MarshalJSON()
	if err != nil {
		t.Fatal(err)
	}
	var loaded llm.Message
	if err := loaded.UnmarshalJSON(saved); err != nil {
		t.Fatal(err)
	}
	Ask(t, m, llm.Request{Messages: []llm.Message{llm.User("hi"), loaded}})
}
