package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"sync"

	"github.com/tau/tau/internal/jsonx"
	"github.com/tau/tau/internal/schema"
	"github.com/tau/tau/llm"
)

// A Tool is something that a model can call. [NewTool] makes one from a Go function.
type Tool struct {
	Name        string // 1 to 64 letters, digits, _ and -
	Description string
	Schema      json.RawMessage // JSON Schema of the arguments; nil takes any object

	// Run gets arguments that fit Schema, and must return soon after ctx ends.
	// Its error, or panic, becomes an error result, and the run goes on.
	Run ToolFunc

	// Prepare, if set, rewrites arguments before they are checked, to accept other spellings.
	Prepare func(arguments string) string
	// Lane, if set, names what a call works on, such as a file. The calls of one
	// reply that share a lane run one after another, in order. "" is no lane.
	Lane func(llm.ToolCall) string
	// Sequential makes every reply that calls this tool run its calls in order.
	Sequential bool
	// Repeatable says that running a call twice does no harm, so that it may be
	// run again when a crash has lost its result.
	Repeatable bool
}

// ToolFunc runs one tool call.
type ToolFunc func(ctx context.Context, call llm.ToolCall) (ToolResult, error)

// A ToolResult is what a call gave.
type ToolResult struct {
	Content llm.Parts `json:"content"`
	// Details is written as JSON, for programs and people. The model does not see it.
	Details any `json:"details,omitzero"`
	// Usage counts the model calls that the tool itself made.
	Usage   llm.Usage `json:"usage,omitzero"`
	IsError bool      `json:"-"`
	// Terminate asks for no further reply. The run ends if every call of a reply asks that.
	Terminate bool `json:"terminate,omitzero"`
}

// TextResult returns a result of plain text.
func TextResult(text string) ToolResult { return ToolResult{Content: llm.Parts{llm.Text{Text: text}}} }

// Text returns the result's text parts, joined.
func (r ToolResult) Text() string { return llm.JoinText(r.Content) }

// NewTool returns a tool that calls run. Its schema is derived from In, a struct:
// a field is required unless its json tag says omitempty or omitzero, and its
// jsonschema tag describes it. Out is a string, a [ToolResult], or any value,
// which the model gets as JSON.
//
// NewTool panics if JSON cannot express In.
func NewTool[In, Out any](name, description string, run func(context.Context, In) (Out, error)) Tool {
	derived, err := schema.For[In]()
	if err != nil {
		panic(fmt.Sprintf("agent.NewTool(%q): %v", name, err))
	}
	return Tool{Name: name, Description: description, Schema: derived, Run: func(ctx context.Context, call llm.ToolCall) (ToolResult, error) {
		var in In
		if err := call.Decode(&in); err != nil {
			return ToolResult{}, fmt.Errorf("invalid arguments for %s: %w", name, err)
		}
		out, err := run(ctx, in)
		switch out := any(out).(type) {
		case ToolResult:
			return out, err
		case string:
			return TextResult(out), err
		}
		if err != nil {
			return ToolResult{}, err
		}
		text, err := jsonx.Marshal(out)
		return TextResult(string(text)), err
	}}
}

// Spec returns the tool as a model sees it.
func (t Tool) Spec() llm.ToolSpec {
	if t.Schema == nil {
		t.Schema = json.RawMessage(`{"type":"object","properties":{}}`)
	}
	return llm.ToolSpec{Name: t.Name, Description: t.Description, Schema: t.Schema}
}

var toolName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\w-]+$`) })

// CheckTools reports the first tool that has a bad or repeated name, or no Run.
func CheckTools(tools []Tool) error {
	seen := make(map[string]bool, len(tools))
	for _, t := range tools {
		switch {
		case len(t.Name) > 64 || !toolName().MatchString(t.Name):
			return fmt.Errorf("tool name %q must be 1 to 64 letters, digits, _ or -", t.Name)
		case seen[t.Name]:
			return fmt.Errorf("two tools are named %q: rename one", t.Name)
		case t.Run == nil:
			return fmt.Errorf("tool %q has no Run function", t.Name)
		}
		seen[t.Name] = true
	}
	return nil
}
