// Customtau is all of tau, with a tool that asks the user, a flag and a slash command.
package main

import (
	"context"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/cli"
	"github.com/tau/tau/extension"
)

func main() {
	deploy := agent.NewTool("deploy", "Deploy the project.", func(ctx context.Context, _ struct{}) (string, error) {
		if h := extension.From(ctx); h.UI.Confirm(ctx, "Deploy?", "To "+h.Flag("stage")) {
			return "Deployed to " + h.Flag("stage"), nil
		}
		return "The user did not agree.", nil
	})
	stage := extension.Command{Name: "stage", Description: "Show the stage", Run: func(_ context.Context, h *extension.Host, _ string) error {
		h.UI.Notify(extension.Info, "The stage is "+h.Flag("stage"))
		return nil
	}}
	cli.Main(extension.Extension{
		Name: "deploy", Tools: []agent.Tool{deploy}, Commands: []extension.Command{stage},
		Flags: []extension.Flag{{Name: "stage", Description: "where to deploy", Default: "test"}},
	})
}
