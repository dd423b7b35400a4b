package app

import (
	"context"

	"github.com/tau/tau/agent"
)

// A feature adds its part of the configuration to a session. One that is not
// configured does nothing, and costs nothing.
type feature func(*build, context.Context) error

// features lists them in the order in which they run. The hooks of an earlier
// one stand outside those of a later one, and so do its guards.
func features() []feature {
	return []feature{
		// What the session is made of.
		(*build).addStore,
		(*build).addResources,
		(*build).addAudit, // outside the extensions' guards, to see what they refuse
		(*build).loadExtensions,
		(*build).addModel,
		(*build).addReleases,
		(*build).addLoopSettings,

		// Who acts, and what is recorded of it.
		(*build).addAccess,
		(*build).addTracing,

		// Tools.
		(*build).addTools,
		(*build).addUndo,
		(*build).addKnowledge,
		(*build).addBasicTools,
		(*build).addSubagent,
		(*build).addMCP,
		(*build).addExtensions,

		// What the model is told.
		(*build).addSkills,
		(*build).addRecall,
		(*build).addLessons,
		(*build).addWindow,

		// Limits.
		(*build).addImageBlock,
		(*build).addBudget,
		(*build).addOutputSchema,
	}
}

func (b *build) addLoopSettings(context.Context) error {
	b.configure(func(c *agent.Config) {
		c.Sequential = b.Vars.ToolExecution == "sequential"
		c.SteerAll, c.FollowUpAll = b.Settings.SteeringMode == "all", b.Settings.FollowUpMode == "all"
	})
	return nil
}
