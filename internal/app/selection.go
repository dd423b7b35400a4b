package app

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/tau/tau/mcp"
)

// A ToolKind says when a tool on offer is declared to the model.
type ToolKind int

// A list of plain names, such as --tools read,ls, replaces the defaults of each
// kind. For remote tools it does so only if one of its names starts with mcp__.
const (
	StandardTool ToolKind = iota // built in, and on by default
	OptionalTool                 // built in, and off until named
	CustomTool                   // of an extension: on by default, and replaces a built-in one of its name
	RemoteTool                   // of an MCP server: on by default
)

// A selection is the user's choice of tools.
type selection struct {
	source string // of the last list that was applied

	listed  bool     // allow replaces the defaults
	builtIn bool     // ... but only those of built-in tools
	allow   []string // patterns
	changes []string // +name and -pattern, in order
	exclude []string // patterns, which have the last word
}

// selection reads settings, then the variable, then the flags.
func (a *App) selection() (selection, error) {
	o := a.Options
	s := selection{source: "default", exclude: o.ExcludeTools}
	if list := a.Settings.DefaultTools; list != nil {
		// A file that pi reads too may name tools that only pi has.
		plain, changes := splitChanges(slices.DeleteFunc(slices.Clone(list), func(entry string) bool {
			return slices.Contains([]string{"codemode", "powershell"}, strings.TrimLeft(entry, "+-"))
		}))
		s.source, s.changes = "defaultTools in settings.json", changes
		s.listed, s.builtIn, s.allow = len(plain) > 0 || len(list) == 0, true, plain
	}
	if o.NoTools || o.NoBuiltinTools {
		s = selection{source: "--no-builtin-tools", listed: true, builtIn: !o.NoTools, exclude: o.ExcludeTools}
		if o.NoTools {
			s.source = "--no-tools"
		}
	} else if err := s.apply(a.Vars.Tools, a.Vars.Sources["Tools"]); err != nil {
		return s, err
	}
	err := s.apply(o.Tools, "--tools")
	return s, err
}

func (s *selection) apply(list []string, source string) error {
	if list == nil {
		return nil
	}
	s.source = source
	switch plain, changes := splitChanges(list); {
	case len(changes) == 0:
		s.listed, s.builtIn, s.allow, s.changes = true, false, plain, nil
	case len(plain) == 0:
		s.changes = slices.Concat(s.changes, changes)
	default:
		return fmt.Errorf("%s mixes %q with %q: either name every tool, or give only +name and -name", source, plain[0], changes[0])
	}
	return nil
}

func splitChanges(list []string) (plain, changes []string) {
	for _, entry := range list {
		if strings.HasPrefix(entry, "+") || strings.HasPrefix(entry, "-") {
			changes = append(changes, entry)
		} else {
			plain = append(plain, entry)
		}
	}
	return plain, changes
}

// selects reports whether a tool is on.
func (s selection) selects(kind ToolKind, name string) bool {
	on := kind != OptionalTool
	switch {
	case !s.listed, s.builtIn && kind >= CustomTool:
	case kind == RemoteTool && len(s.allow) > 0 && !slices.ContainsFunc(s.allow, isRemote):
	default:
		on = matches(s.allow, name)
	}
	for _, change := range s.changes {
		// "-*" comes from settings, which switch off only built-in tools.
		if matches([]string{change[1:]}, name) && (change != "-*" || kind < CustomTool) {
			on = change[0] == '+'
		}
	}
	return on && !matches(s.exclude, name)
}

// named returns the exact names that the user asked for. Those of remote tools
// and their helpers are left out, because a server may connect later.
func (s selection) named() []string {
	names := slices.Clone(s.allow)
	for _, change := range s.changes {
		if name, ok := strings.CutPrefix(change, "+"); ok {
			names = append(names, name)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		return strings.Contains(name, "*") || isRemote(name) || name == mcp.SearchTool || strings.Contains(name, "_mcp_resource")
	})
}

func isRemote(name string) bool { return strings.HasPrefix(name, "mcp__") }

func matches(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		name := name
		if isRemote(name) {
			pattern, name = remoteSpelling(pattern), remoteSpelling(name)
		}
		ok, _ := path.Match(pattern, name) // a bad pattern matches nothing
		return ok
	})
}
