// Tau is a coding agent for the terminal, and the command line of the tau runtime.
package main

import "github.com/tau/tau/cli"

func main() { cli.Main() }
