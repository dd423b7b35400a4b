package app

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tau/tau/agent"
)

// A toolset is a part of a toolbox that is replaced as a whole, in one step.
type toolset struct {
	box  *Toolbox
	kind ToolKind
	// held has the names in the set, each with the built-in tool that it stands in for, if any.
	held map[string]*offer
}

// set replaces the tools. One whose name is taken is left out, and reported.
func (s *toolset) set(tools []agent.Tool) error {
	t := s.box
	return t.change(func() (err error) {
		offers, index := make([]offer, 0, len(t.offers)+len(tools)), map[string]int{}
		for _, o := range t.offers {
			if builtIn, held := s.held[o.Name]; builtIn != nil {
				o = *builtIn
			} else if held {
				continue
			}
			index[o.Name], offers = len(offers), append(offers, o)
		}
		s.held = map[string]*offer{}
		for _, tool := range tools {
			switch i, taken := index[tool.Name]; {
			case !taken:
				s.held[tool.Name], index[tool.Name], offers = nil, len(offers), append(offers, offer{tool, s.kind})
			case s.kind == CustomTool && offers[i].kind < CustomTool:
				s.held[tool.Name], offers[i] = new(offers[i]), offer{tool, CustomTool}
			default:
				err = errors.Join(err, fmt.Errorf("two tools are named %q: rename one", tool.Name))
			}
		}
		t.offers = offers
		return err
	})
}

// activate switches on the named tools, and off the others that are on offer now.
// It switches on none that the user's own list, chosen, leaves out. Nil goes back to that list.
func (t *Toolbox) activate(chosen selection, names []string) {
	_ = t.change(func() error { // the tools were checked when they were offered
		t.selection.changes = slices.Clip(chosen.changes)
		if names == nil {
			return nil
		}
		for _, o := range t.offers {
			usual, wanted := chosen.selects(o.kind, o.Name), slices.Contains(names, o.Name)
			if usual && !wanted {
				t.selection.changes = append(t.selection.changes, "-"+o.Name)
			} else if !usual && wanted && o.kind < CustomTool && (!chosen.listed || chosen.builtIn && len(chosen.allow) > 0) && !slices.Contains(chosen.changes, "-"+o.Name) {
				t.selection.changes = append(t.selection.changes, "+"+o.Name)
			}
		}
		return nil
	})
}
