package app

import (
	"context"
	"slices"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/llm"
)

// addImageBlock is a guard, so that it holds for summaries and sub-agents too.
func (b *build) addImageBlock(context.Context) error {
	if b.Settings.Images.BlockImages {
		b.guard(agent.Hook{Model: withoutImages})
	}
	return nil
}

func withoutImages(ctx context.Context, req llm.Request, next llm.Func) (llm.Message, error) {
	req.Messages = slices.Clone(req.Messages)
	for i := range req.Messages {
		m := &req.Messages[i]
		m.Content = slices.Clone(m.Content)
		for j, part := range m.Content {
			if _, ok := part.(llm.Image); ok {
				m.Content[j] = llm.Text{Text: "[an image, which the user's settings keep from you]"}
			}
		}
	}
	return next(ctx, req)
}
