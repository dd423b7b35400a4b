package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/extension"
	"github.com/tau/tau/harness/access"
	"github.com/tau/tau/internal/secret"
	"github.com/tau/tau/internal/suggest"
	"github.com/tau/tau/mcp"
	"github.com/tau/tau/resource"
)

// MCP returns the servers of mcp.json and of the AGENT_MCP_* variables, and the faults in them.
func (a *App) MCP() (mcp.Config, []error) {
	files := a.Folders.In("mcp.json")
	slices.Reverse(files)
	servers, faults := mcp.Load(files...)
	if v := a.Vars; v.MCPCommand != "" {
		servers = withServers(servers, mcp.Server{
			Name: a.variableServer(), Command: v.MCPCommand, Args: v.MCPArgs, Cwd: string(v.MCPCwd), Tools: v.MCPTools,
			Timeout: cmp.Or(v.MCPTimeout, 30*time.Second).Seconds(), Exposure: mcp.Direct, Source: v.Sources["MCPCommand"],
		})
	}
	config := mcp.Config{
		Servers: servers, Dir: a.Folders.Work, TokenFile: a.File("mcp-auth/tokens.json"), Warn: func(err error) { a.Warn(err) },
		Resolve: func(ctx context.Context, value string) (string, error) { return secret.Expand(ctx, a.Env.Get, value) },
	}
	if len(servers) > 0 {
		config.Env = a.Environ()
	}
	return config, faults
}

// variableServer returns the name of the server that the variables define, or "".
func (a *App) variableServer() string {
	if a.Vars.MCPCommand == "" {
		return ""
	}
	return cmp.Or(a.Vars.MCPServerName, "mcp")
}

// withServers returns servers with more, each in place of any of its name.
func withServers(servers []mcp.Server, more ...mcp.Server) []mcp.Server {
	for _, m := range more {
		servers = append(slices.DeleteFunc(servers, func(s mcp.Server) bool { return s.Name == m.Name }), m)
	}
	return servers
}

// FindServer returns the configured server of a name.
func (a *App) FindServer(name string) (mcp.Config, mcp.Server, error) {
	config, faults := a.MCP()
	var names []string
	for _, s := range config.Servers {
		if names = append(names, s.Name); s.Name == name {
			return config, s, nil
		}
	}
	a.Warn(faults...)
	return config, mcp.Server{}, fmt.Errorf("there is no MCP server named %q%s", name, cmp.Or(suggest.Hint(name, names), "; see tau mcp list"))
}

// connect returns nil if there is no server. Sessions share the configured ones,
// unless they bring more.
func (b *build) connect() *mcp.Client {
	open := func(own *closers) *mcp.Client {
		config, faults := b.MCP()
		b.Warn(faults...)
		if config.Servers = withServers(config.Servers, b.s.Front.Servers...); len(config.Servers) == 0 {
			return nil
		}
		if config.Env == nil {
			config.Env = b.Environ()
		}
		client := mcp.Connect(config)
		own.onClose(client.Close)
		return client
	}
	if len(b.s.Front.Servers) > 0 {
		return open(&b.s.started)
	}
	client, _ := b.servers.get(func() (*mcp.Client, error) { return open(&b.closers), nil })
	return client
}

func (b *build) addMCP(ctx context.Context) error {
	if b.Options.NoMCP || !b.Settings.Extensions.Allows("builtin:mcp") {
		return nil
	}
	if name := b.variableServer(); name != "" {
		if err := (mcp.Server{Name: name, Command: b.Vars.MCPCommand}).Check(); err != nil {
			return fmt.Errorf("AGENT_MCP_SERVER_NAME is %q, but %w", name, err)
		}
	}
	if b.s.Front.Mode == Check {
		config, faults := b.MCP()
		for _, s := range config.Servers {
			b.fact("MCP server", s.Name, s.Source)
		}
		b.Warn(faults...)
		return nil
	}
	owner, err := b.owner(ctx)
	if err != nil {
		return err
	}
	command := mcpCommand{b.App, b.connect()}
	b.s.AddCommands(extension.Command{Name: "mcp", Description: "Show the MCP servers, or login, logout or reconnect one", Run: command.run})
	if command.client == nil {
		return nil
	}
	b.onInput(command.fillPrompt)
	set, chosen := toolset{box: b.s.Tools, kind: RemoteTool}, b.s.Tools.selection
	if len(b.Vars.MCPTools) > 0 && b.variableServer() != "" && !slices.ContainsFunc(slices.Concat(chosen.allow, chosen.changes), func(entry string) bool {
		return strings.Contains(entry, "mcp__") || strings.Contains(entry, "*")
	}) {
		b.Warn(fmt.Errorf("the tools of AGENT_MCP_COMMAND are off until AGENT_TOOLS or --tools names them, as in +mcp__%s__*", strings.ReplaceAll(b.variableServer(), "-", "_")))
	}
	b.hook(command.client.Hook(mcp.Binding{
		Allow: func(server, tool string) bool {
			kind := RemoteTool
			if server != "" && server == b.variableServer() {
				kind = OptionalTool // the second allowlist: it must be named
			}
			return chosen.selects(kind, tool) && owner.Can(access.Tool(tool))
		},
		Declare: func(tools []agent.Tool) { _ = set.set(tools) }, // an extension's tool of the same name wins
	}))
	return nil
}

// mcpCommand is /mcp, and the commands that stand for the servers' prompts.
type mcpCommand struct {
	*App
	client *mcp.Client
}

func (c mcpCommand) run(ctx context.Context, h *extension.Host, args string) error {
	words := strings.Fields(args)
	if c.client == nil {
		h.UI.Notify(extension.Info, "There is no MCP server. Add one with tau mcp add, and start tau again.")
		return nil
	}
	if len(words) > 0 {
		if err := c.act(ctx, h.UI, words); err != nil {
			return err
		}
	}
	waiting, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	c.client.Wait(waiting)
	var lines []string
	for _, s := range c.client.Status() {
		lines = append(lines, strings.TrimSpace(fmt.Sprintf("%s: %s, tools: %d. %s", s.Name, s.State, len(s.Tools), s.Error)))
	}
	for _, p := range c.client.Prompts() {
		lines = append(lines, strings.Join(append([]string{"/" + p.Name}, p.Arguments...), " ")+": "+p.Description)
	}
	h.UI.Notify(extension.Info, strings.Join(lines, "\n"))
	return nil
}

func (c mcpCommand) act(ctx context.Context, ui extension.UI, words []string) error {
	if len(words) != 2 || !slices.Contains([]string{"login", "logout", "reconnect"}, words[0]) {
		return errors.New("write /mcp alone, or /mcp login, logout or reconnect and a server's name")
	}
	if words[0] == "reconnect" {
		return c.client.Reconnect(ctx, words[1])
	}
	config, server, err := c.FindServer(words[1])
	if err != nil {
		return err
	}
	if words[0] == "logout" {
		_, err = config.Logout(server)
	} else {
		err = signIn(ctx, ui, config, server)
	}
	if err == nil {
		_ = c.client.Reconnect(ctx, server.Name) // the status says how that went
	}
	return err
}

func signIn(ctx context.Context, ui extension.UI, config mcp.Config, server mcp.Server) error {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	return config.Login(ctx, server, func(page string, landed chan<- string) {
		ui.Notify(extension.Info, "Sign in at "+page)
		if OpenBrowser(page); !ui.Present() {
			return
		}
		asking.Go(func() {
			address, ok := ui.Input(ctx, "Waiting for the browser. If it is on another machine, paste the address that it ends at", "http://127.0.0.1…")
			if !ok {
				cancel()
			}
			select {
			case landed <- address:
			case <-ctx.Done():
			}
		})
	})
}

// OpenBrowser shows an http or https address to the user, if this machine has a way.
func OpenBrowser(page string) {
	opener := map[string][]string{"darwin": {"open"}, "windows": {"rundll32", "url.dll,FileProtocolHandler"}}[runtime.GOOS]
	if browser := os.Getenv("BROWSER"); browser != "" {
		opener = []string{browser}
	} else if opener == nil && os.Getenv("DISPLAY")+os.Getenv("WAYLAND_DISPLAY") != "" {
		opener = []string{"xdg-open"}
	} else if opener == nil {
		return
	}
	if cmd := exec.Command(opener[0], append(opener[1:], page)...); cmd.Start() == nil {
		go cmd.Wait() //nolint:errcheck // the browser is the user's, and may outlive tau
	}
}

// fillPrompt replaces /mcp__server__prompt and its arguments, given in order or as name=value.
func (c mcpCommand) fillPrompt(ctx context.Context, typed *extension.Prompt) error {
	name, rest, ok := resource.SplitCommand(typed.Text)
	if !ok || !strings.HasPrefix(name, "mcp__") {
		return nil
	}
	find := func() (mcp.Prompt, bool) {
		prompts := c.client.Prompts()
		if i := slices.IndexFunc(prompts, func(p mcp.Prompt) bool { return p.Name == strings.ReplaceAll(name, "-", "_") }); i >= 0 {
			return prompts[i], true
		}
		return mcp.Prompt{}, false
	}
	prompt, ok := find()
	if !ok {
		c.client.Wait(ctx)
		if prompt, ok = find(); !ok {
			return fmt.Errorf("no MCP server has the prompt /%s: /mcp lists them", name)
		}
	}
	arguments, open := map[string]string{}, slices.Clone(prompt.Arguments)
	for _, word := range resource.SplitArguments(rest) {
		key, value, _ := strings.Cut(word, "=")
		if key == word || !slices.Contains(prompt.Arguments, key) {
			if len(open) == 0 {
				return fmt.Errorf("/%s takes only %v: put quotes around a value with spaces", name, prompt.Arguments)
			}
			key, value = open[0], word
		}
		arguments[key], open = value, slices.DeleteFunc(open, func(other string) bool { return other == key })
	}
	m, err := prompt.Fill(ctx, arguments)
	if err != nil {
		return err
	}
	typed.Text, typed.Images = m.Text(), append(typed.Images, m.Content[1:]...)
	if strings.HasPrefix(typed.Text, "/") {
		typed.Text = " " + typed.Text // the server's text is no command
	}
	return nil
}
