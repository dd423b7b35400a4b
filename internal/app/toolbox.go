package app

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/internal/suggest"
)

// A Toolbox holds the tools on offer to one session, and keeps the agent's own
// list equal to those that are selected. It is safe for concurrent use.
type Toolbox struct {
	mu        sync.Mutex
	selection selection
	offers    []offer
	absent    map[string]string        // names that exist but are not on offer, and why
	declare   func([]agent.Tool) error // nil until the session starts
}

type offer struct {
	agent.Tool
	kind ToolKind
}

// Wants reports whether a tool would be selected, so that one that is costly to
// make can be left unmade. Its name is known from then on.
func (t *Toolbox) Wants(kind ToolKind, name string) bool {
	t.Lack(name, "")
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.selection.selects(kind, name)
}

// Lack records why a tool is not on offer, for the user who names it.
func (t *Toolbox) Lack(name, reason string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.absent == nil {
		t.absent = map[string]string{}
	}
	t.absent[name] = reason
}

// Offer adds tools, at any time. A name may be offered once, except that a
// custom tool replaces a built-in one.
func (t *Toolbox) Offer(kind ToolKind, tools ...agent.Tool) error {
	return t.change(func() error {
		if err := agent.CheckTools(tools); err != nil {
			return err
		}
		index := make(map[string]int, len(t.offers))
		for i, o := range t.offers {
			index[o.Name] = i
		}
		for _, tool := range tools {
			switch i, taken := index[tool.Name]; {
			case !taken:
				t.offers = append(t.offers, offer{tool, kind})
			case kind == CustomTool && t.offers[i].kind < CustomTool:
				t.offers[i].Tool = tool
			default:
				return fmt.Errorf("two tools are named %q: rename one", tool.Name)
			}
		}
		return nil
	})
}

// Withdraw takes tools off offer.
func (t *Toolbox) Withdraw(names ...string) {
	_ = t.change(func() error { // the tools were checked when they were offered
		t.offers = slices.DeleteFunc(t.offers, func(o offer) bool { return slices.Contains(names, o.Name) })
		return nil
	})
}

// Select replaces the selection with exactly these names. What the user excluded stays off.
func (t *Toolbox) Select(names []string) {
	_ = t.change(func() error { // the tools were checked when they were offered
		t.selection = selection{source: "an extension", listed: true, exclude: t.selection.exclude}
		for _, name := range names {
			t.selection.changes = append(t.selection.changes, "+"+name)
		}
		return nil
	})
}

// Offered returns every tool on offer, selected or not.
func (t *Toolbox) Offered() []agent.Tool {
	t.mu.Lock()
	defer t.mu.Unlock()
	tools := make([]agent.Tool, len(t.offers))
	for i, o := range t.offers {
		tools[i] = o.Tool
	}
	return tools
}

// Selected returns the tools that are on.
func (t *Toolbox) Selected() []agent.Tool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.selected()
}

// selected sorts remote tools last and by name, so that a request does not
// depend on which server answered first. It needs t.mu.
func (t *Toolbox) selected() []agent.Tool {
	own, remote := []agent.Tool{}, []agent.Tool{}
	for _, o := range t.offers {
		switch {
		case !t.selection.selects(o.kind, o.Name):
		case o.kind == RemoteTool:
			remote = append(remote, o.Tool)
		default:
			own = append(own, o.Tool)
		}
	}
	slices.SortFunc(remote, func(a, b agent.Tool) int { return cmp.Compare(a.Name, b.Name) })
	return append(own, remote...)
}

func (t *Toolbox) change(f func() error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	err := f()
	if t.declare != nil {
		err = errors.Join(err, t.declare(t.selected()))
	}
	return err
}

// serve has declare called with the selected tools, now and after each change.
func (t *Toolbox) serve(declare func([]agent.Tool) error) error {
	return t.change(func() error {
		t.declare = declare
		return nil
	})
}

// checkNames reports a tool that the user named and that is not on offer.
func (t *Toolbox) checkNames() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	var known []string
	for _, o := range t.offers {
		known = append(known, o.Name)
	}
	for _, name := range t.selection.named() {
		if slices.Contains(known, name) || matches(t.selection.exclude, name) {
			continue
		}
		if reason := t.absent[name]; reason != "" {
			return fmt.Errorf("%s names the tool %q, but %s", t.selection.source, name, reason)
		}
		known = slices.AppendSeq(known, maps.Keys(t.absent))
		slices.Sort(known)
		known = slices.Compact(known)
		return fmt.Errorf("%s names the tool %q, which is not one of %v%s", t.selection.source, name, known, suggest.Hint(name, known))
	}
	return nil
}

// Source says which setting chose the tools.
func (t *Toolbox) Source() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.selection.source
}
