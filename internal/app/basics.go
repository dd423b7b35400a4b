package app

import (
	"context"

	"github.com/tau/tau/tools"
)

// addBasicTools offers the tools that touch no file.
func (b *build) addBasicTools(context.Context) error {
	return b.s.Tools.Offer(OptionalTool, tools.Calculator(), tools.CurrentTime())
}
