// Package extension adds to tau without a fork. An [Extension] is one plain
// value: tools, hooks, slash commands, flags and providers. Hand it to cli.Main
// to build a tau of your own.
package extension

import (
	"context"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/llm"
)

// An Extension adds to a session. Every field but Name is optional.
// Its tools and hooks reach the user and the session through [From].
type Extension struct {
	Name string

	// Tools replace built-in tools of the same name.
	Tools []agent.Tool
	Hooks []agent.Hook
	// Guards are hooks that hold for sub-agents too. Use one to refuse a tool call.
	Guards   []agent.Hook
	Commands []Command
	Flags    []Flag
	// Models can be chosen like any other, as provider/id.
	Models []llm.Model

	// Start is called when a session opens, and Stop before it closes.
	Start func(ctx context.Context, h *Host) error
	Stop  func(ctx context.Context, h *Host)
	// Watch sees every event of the agent; see [agent.Agent.Subscribe].
	Watch func(h *Host, e agent.Event)
	// Input sees what the user typed, before skills and templates are expanded.
	// It may change the prompt, or set Handled to keep it from the model.
	Input func(ctx context.Context, h *Host, p *Prompt) error
	// Allow is asked before the session is left or reshaped. False cancels the change.
	Allow func(ctx context.Context, h *Host, c Change) bool
}

// A Command is a slash command.
type Command struct {
	Name        string `json:"name"` // without the slash
	Description string `json:"description,omitzero"`
	// Run gets the text after the name. It may be called while the agent is at
	// work, and shows its outcome through h.UI.
	Run func(ctx context.Context, h *Host, args string) error `json:"-"`
}

// A Flag is a command-line flag; [Host.Flag] gives its value.
type Flag struct {
	Name        string `json:"name"` // without the dashes
	Description string `json:"description,omitzero"`
	Bool        bool   `json:"bool,omitzero"` // it takes no value, and reads as "true" when given
	Default     string `json:"default,omitzero"`
}

// A Prompt is what the user typed, on its way to the model.
type Prompt struct {
	Text   string
	Images []llm.Part
	// Queue is "steer" or "followUp" if the agent is at work, else "".
	Queue   string
	Handled bool
}

// A Change is something that is about to happen to the session.
type Change struct {
	Kind ChangeKind
	// Target is the session to resume, or the entry to fork at or move to.
	Target string
}

// A ChangeKind says what a [Change] does.
type ChangeKind string

// The changes, as package tau names them.
const (
	ChangeNew      ChangeKind = "new"
	ChangeSwitch   ChangeKind = "resume"
	ChangeFork     ChangeKind = "fork"
	ChangeClone    ChangeKind = "clone"
	ChangeNavigate ChangeKind = "tree"
	ChangeCompact  ChangeKind = "compact"
)
