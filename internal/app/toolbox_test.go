package app

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/llm"
	"github.com/tau/tau/resource"
)

func namedTools(names ...string) (tools []agent.Tool) {
	for _, name := range names {
		tools = append(tools, agent.Tool{Name: name, Run: func(context.Context, llm.ToolCall) (agent.ToolResult, error) { return agent.ToolResult{}, nil }})
	}
	return tools
}

func TestToolSelection(t *testing.T) {
	list := strings.Fields
	for _, test := range []struct {
		setting, variable []string
		options           Options
		want              string
	}{
		{want: "read bash own mcp__a__x mcp__b__x"},
		{options: Options{Tools: list("ls r*")}, want: "read ls mcp__a__x mcp__b__x"},
		{options: Options{Tools: list("own mcp__b__*")}, want: "own mcp__b__x"},
		{options: Options{Tools: list("+ls -bash"), ExcludeTools: list("mcp__*")}, want: "read ls own"},
		{options: Options{NoBuiltinTools: true}, want: "own mcp__a__x mcp__b__x"},
		{options: Options{NoTools: true}, variable: list("read"), want: ""},
		{options: Options{NoTools: true, Tools: list("+ls")}, want: "ls"},
		{setting: list("ls"), want: "ls own mcp__a__x mcp__b__x"},
		{setting: list("-* +ls"), want: "ls own mcp__a__x mcp__b__x"},
		{setting: list("ls"), variable: list(""), want: ""},
		{variable: list("ls"), options: Options{Tools: list("read")}, want: "read mcp__a__x mcp__b__x"},
		{variable: list("ls mcp__a__x"), options: Options{Tools: list("+read")}, want: "read ls mcp__a__x"},
		{options: Options{Tools: list("raed")}, want: `--tools names the tool "raed", which is not one of [bash far ls mcp__a__x mcp__b__x own read]; did you mean "read"?`},
		{options: Options{Tools: list("+far")}, want: `--tools names the tool "far", but it is far away`},
		{options: Options{Tools: list("read +ls")}, want: `--tools mixes "read" with "+ls": either name every tool, or give only +name and -name`},
	} {
		a := &App{Options: test.options, Settings: &resource.Settings{DefaultTools: test.setting}, Vars: Vars{Tools: test.variable}}
		selection, err := a.selection()
		box := &Toolbox{selection: selection}
		box.Lack("far", "it is far away")
		err = errors.Join(err, box.Offer(RemoteTool, namedTools("mcp__b__x", "mcp__a__x")...), box.Offer(StandardTool, namedTools("read", "bash")...),
			box.Offer(OptionalTool, namedTools("ls")...), box.Offer(CustomTool, namedTools("own", "bash")...), box.checkNames())
		var names []string
		for _, tool := range box.Selected() {
			names = append(names, tool.Name)
		}
		got := strings.Join(names, " ")
		if err != nil {
			got = err.Error()
		}
		if got != test.want {
			t.Errorf("%+v:\n got %s\nwant %s", test, got, test.want)
		}
	}
}

func TestANameIsOfferedOnce(t *testing.T) {
	var box Toolbox
	if err := errors.Join(box.Offer(CustomTool, namedTools("a")...), box.Offer(CustomTool, namedTools("a")...)); !strings.Contains(fmt.Sprint(err), "two tools") {
		t.Errorf("got %v", err)
	}
}
