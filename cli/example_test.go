package cli_test

import (
	"github.com/tau/tau/agent"
	"github.com/tau/tau/cli"
	"github.com/tau/tau/extension"
	"github.com/tau/tau/tools"
)

// All of tau, with a calculator that is always on. examples/customtau has a longer one, which a test runs.
func ExampleMain() {
	cli.Main(extension.Extension{Name: "maths", Tools: []agent.Tool{tools.Calculator()}})
}
