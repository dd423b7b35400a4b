package agent

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/tau/tau/internal/schema"
	"github.com/tau/tau/llm"
)

// A job is a tool call that is owed a result.
type job struct {
	call    llm.ToolCall
	refusal error // if set, the call must not run, and this is its result
}

// admit makes the calls of a reply fit for history, and returns them as jobs.
// Each gets an id of its own and valid JSON; nameless and doubled ones go.
func (r *run) admit(reply *llm.Message) []job {
	r.mu.Lock()
	defer r.mu.Unlock()
	var jobs []job
	content := make([]llm.Part, 0, len(reply.Content))
	for i, part := range reply.Content {
		call, ok := part.(llm.ToolCall)
		if !ok {
			content = append(content, part)
			continue
		}
		if call.Name == "" || call.ID != "" && slices.Contains(reply.Content[:i], part) {
			continue
		}
		if call.ID == "" || r.callIDs[call.ID] {
			call.ID = "call_" + rand.Text()
		}
		r.callIDs[call.ID] = true

		args, err := call.Object()
		switch {
		case reply.StopReason == llm.StopLength && (err != nil || i == len(reply.Content)-1):
			err = errors.New("not run: the output limit cut this call off. Send less at once, such as a long file in several parts")
		case err != nil:
			err = fmt.Errorf("not run: the arguments are not a valid JSON object: %w", err)
		}
		call.Arguments = string(args)
		content, jobs = append(content, call), append(jobs, job{call, err})
	}
	reply.Content = content
	return jobs
}

// closeOpenCalls answers the calls that a crash left without a result. When
// resuming, those of Repeatable tools run again.
func (r *run) closeOpenCalls(ctx context.Context, resuming bool) error {
	c := r.Config()
	var jobs []job
	for _, call := range r.openCalls() {
		j := job{call: call}
		if t, _ := findTool(c.Tools, call.Name); !resuming || !t.Repeatable {
			j.refusal = errors.New("the outcome of this call is unknown: the agent was stopped before it had a result. Check whether it took effect before you repeat it")
		}
		jobs = append(jobs, j)
	}
	return r.holding(ctx, func() error {
		_, err := r.runCalls(ctx, c, jobs)
		return err
	})
}

// openCalls returns the calls of the last reply that have no result. Once another
// message has followed, it is too late to save one, and [llm.Repair] stands in.
func (a *Agent) openCalls() []llm.ToolCall {
	a.mu.Lock()
	defer a.mu.Unlock()
	answered := map[string]bool{}
	for _, m := range slices.Backward(a.messages) {
		if m.Role == llm.RoleToolResult {
			answered[m.ToolCallID] = true
			continue
		}
		if m.Role != llm.RoleAssistant || m.StopReason == llm.StopError || m.StopReason == llm.StopAborted {
			break
		}
		return slices.DeleteFunc(m.ToolCalls(), func(c llm.ToolCall) bool { return answered[c.ID] || c.Name == "" })
	}
	return nil
}

// check returns call with arguments that fit its tool's schema, and that tool.
func (a *Agent) check(tools []Tool, call llm.ToolCall) (llm.ToolCall, Tool, error) {
	t, err := findTool(tools, call.Name)
	if err != nil {
		return call, t, err
	}
	s, err := a.compiled(t.Spec().Schema)
	if err != nil {
		return call, t, fmt.Errorf("tool %s cannot be called: %w", t.Name, err)
	}
	text := call.Arguments
	if t.Prepare != nil {
		text = t.Prepare(text)
	}
	args, err := s.Conform([]byte(text))
	if err != nil {
		return call, t, fmt.Errorf("invalid arguments for %s: %w", t.Name, err)
	}
	if string(args) != call.Arguments {
		call.Arguments = string(args)
	}
	return call, t, nil
}

// compiled compiles a schema when it is first needed.
func (a *Agent) compiled(text []byte) (*schema.Schema, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if s := a.schemas[string(text)]; s != nil {
		return s, nil
	}
	s, err := schema.Compile(text)
	a.schemas[string(text)] = s
	return s, err
}

func findTool(tools []Tool, name string) (Tool, error) {
	if i := slices.IndexFunc(tools, func(t Tool) bool { return t.Name == name }); i >= 0 {
		return tools[i], nil
	}
	return Tool{}, fmt.Errorf("there is no tool named %q: call only the tools that are declared", name)
}
