package tau

import "github.com/tau/tau/agent"

// DefaultTools returns the tools that a session in dir has unless told otherwise.
func DefaultTools(string) []agent.Tool { return nil }
