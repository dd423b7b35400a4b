package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing/fstest"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/internal/textfile"
	"github.com/tau/tau/llm"
	"github.com/tau/tau/resource"
)

// A Set is the versions that one session uses, by artifact. It holds no baseline.
type Set []Version

// With returns s with v in place of any other version of its artifact.
func (s Set) With(v Version) Set {
	s = slices.DeleteFunc(slices.Clone(s), func(old Version) bool { return old.ArtifactID == v.ArtifactID })
	if v.Content != "" {
		s = append(s, v)
	}
	slices.SortFunc(s, func(a, b Version) int { return strings.Compare(a.ArtifactID, b.ArtifactID) })
	return s
}

// Resources returns base with the set's prompts and skills.
func (s Set) Resources(base resource.Set) resource.Set {
	for _, v := range s {
		switch {
		case v.Kind == Prompt && v.ArtifactID == System:
			base.System = v.Content
		case v.Kind == Prompt:
			base.Append = append(slices.Clip(base.Append), v.Content)
		case v.Kind == Skill:
			k, _ := v.skill() // checked when it was proposed
			base.Skills = append(slices.DeleteFunc(slices.Clone(base.Skills), func(old resource.Skill) bool { return old.Name == k.Name }), k)
		}
	}
	return base
}

// Hook gives tools the set's descriptions. As a guard, it does so for sub-agents too.
func (s Set) Hook() agent.Hook {
	descriptions := map[string]string{}
	for _, v := range s {
		if v.Kind == ToolDescription {
			descriptions[v.ArtifactID] = v.Content
		}
	}
	if len(descriptions) == 0 {
		return agent.Hook{}
	}
	return agent.Hook{Model: func(ctx context.Context, req llm.Request, next llm.Func) (llm.Message, error) {
		req.Tools = slices.Clone(req.Tools)
		for i, t := range req.Tools {
			req.Tools[i].Description = cmp.Or(descriptions[t.Name], t.Description)
		}
		return next(ctx, req)
	}}
}

// Models returns the names in the set's routing policy, for an [llm.Router], or nil if it has none.
func (s Set) Models() []string {
	for _, v := range s {
		if v.Kind == RoutingPolicy {
			names, _ := v.models() // checked when it was proposed
			return names
		}
	}
	return nil
}

func (v Version) checkContent() (err error) {
	switch v.Kind {
	case Skill:
		_, err = v.skill()
	case RoutingPolicy:
		_, err = v.models()
	}
	return err
}

func (v Version) skill() (resource.Skill, error) {
	var set resource.Set
	set.AddFS(fstest.MapFS{"skills/" + v.ArtifactID + "/SKILL.md": {Data: []byte(v.Content)}})
	k, ok := set.Skill(v.ArtifactID)
	if !ok {
		return k, cmp.Or(errors.Join(set.Warnings...), fmt.Errorf("the skill's name must be that of the artifact, %s", v.ArtifactID))
	}
	return k, nil
}

func (v Version) models() ([]string, error) {
	var policy map[string][]string
	if err := textfile.DecodeJSON("the routing policy", v.Content, &policy); err != nil {
		return nil, err
	}
	names := policy["models"]
	if len(policy) != 1 || len(names) == 0 || slices.Contains(names, "") {
		return nil, errors.New(`a routing policy is {"models": ["provider/model", ...]}, and no more`)
	}
	return names, nil
}
