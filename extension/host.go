package extension

import (
	"context"

	"github.com/tau/tau/agent"
)

// A Session is what extensions need of the session that they run in.
type Session interface {
	Agent() *agent.Agent
	// AppendCustom saves data, as JSON, in an entry of the history that no model sees.
	AppendCustom(ctx context.Context, customType string, data any) error
}

// A Host is the program around an extension.
type Host struct {
	Session Session
	UI      UI
	Dir     string // the working folder
	// Mode is the front end: tui, print, json, rpc or acp.
	Mode string
	// Flags has the value of each extension's flags.
	Flags map[string]string
}

// Flag returns the value of a [Flag].
func (h *Host) Flag(name string) string { return h.Flags[name] }

type hostKey struct{}

// Context returns a context from which [From] gives h.
func (h *Host) Context(ctx context.Context) context.Context {
	return context.WithValue(ctx, hostKey{}, h)
}

// From returns the host of the calling tool or hook. Outside of one, it returns
// a Host with no session and nobody to ask.
func From(ctx context.Context) *Host {
	if h, ok := ctx.Value(hostKey{}).(*Host); ok {
		return h
	}
	return &Host{}
}
