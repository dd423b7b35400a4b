package app

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/tau/tau/extension"
	"github.com/tau/tau/internal/fsx"
	"github.com/tau/tau/internal/suggest"
	"github.com/tau/tau/llm"
	"github.com/tau/tau/resource"
)

// AddCommands adds slash commands, each in place of any of its name.
func (s *Session) AddCommands(commands ...extension.Command) {
	for _, c := range commands {
		s.RemoveCommands(c.Name)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commands = append(s.commands, commands...)
}

// RemoveCommands removes slash commands.
func (s *Session) RemoveCommands(names ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commands = slices.DeleteFunc(s.commands, func(c extension.Command) bool { return slices.Contains(names, c.Name) })
}

// Commands returns the slash commands that run code. Skills and templates are in Resources.
func (s *Session) Commands() []extension.Command {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.commands)
}

// onInput has f see what the user types; see [extension.Extension].
func (b *build) onInput(f func(context.Context, *extension.Prompt) error) {
	b.s.inputs = append(b.s.inputs, f)
}

// Input takes what a user typed. It runs a slash command, or else returns the
// message to send, with a skill or template expanded. A /name that nothing
// answers to is an error, so that a slip of the hand never reaches the model.
func (s *Session) Input(ctx context.Context, p extension.Prompt) (m llm.Message, send bool, err error) {
	name, args, _ := resource.SplitCommand(p.Text)
	for _, c := range s.Commands() {
		if strings.HasPrefix(p.Text, "/") && c.Name == name {
			return m, false, c.Run(s.Host.Context(ctx), s.Host, args)
		}
	}
	for _, see := range s.inputs {
		if err := see(ctx, &p); err != nil || p.Handled {
			return m, false, err
		}
	}
	text, expanded := s.Resources().Expand(p.Text)
	if name, _, ok := resource.SplitCommand(text); ok && !expanded && !strings.ContainsAny(name, `/\*.`) && !fsx.Exists("/"+name) {
		return m, false, fmt.Errorf("there is no command /%s%s", name, s.commandHint(name))
	}
	return llm.User(text, p.Images...), true, nil
}

func (s *Session) commandHint(name string) string {
	var known []string
	for _, c := range s.Commands() {
		known = append(known, "/"+c.Name)
	}
	for _, t := range s.Resources().Templates {
		known = append(known, "/"+t.Name)
	}
	for _, k := range s.Resources().Skills {
		known = append(known, "/skill:"+k.Name)
	}
	if hint := suggest.Hint("/"+name, known); hint != "" {
		return hint
	}
	return ": to send this as text, start it with a space"
}
