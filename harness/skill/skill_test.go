package skill_test

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/harness/access"
	"github.com/tau/tau/harness/skill"
	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/llmtest"
	"github.com/tau/tau/resource"
)

func ExampleRouter() {
	hook, _ := skill.Router{Skills: []resource.Skill{
		{Name: "refunds", Description: "Give a customer money back", Body: "Ask for the order number."},
		{Name: "shipping", Description: "Track a parcel", Body: "Ask for the postcode."},
	}}.Hook()
	model := llmtest.NewModel()
	_, _ = agent.New(agent.Config{Model: model, Hooks: []agent.Hook{hook}}).Prompt(context.Background(), "Where is my parcel?")
	fmt.Println(model.Last().Messages[1].Text())
	// Output:
	// <skill name="shipping" version="1.0.0">
	// Ask for the postcode.
	// </skill>
}

var skills = []resource.Skill{
	{Name: "base", Description: "House style"},
	{Name: "notes", Description: "Write release changelogs", Dependencies: []string{"base"}, Version: "2.0.0"},
	{Name: "pdf", Description: "Read documents", Tags: []string{"发票"}},
	{Name: "pdf-forms", Description: "Fill in documents"},
	{Name: "word", Description: "Edit long documents well"},
	{Name: "sheets", Description: "Edit tables inside big shared office documents"},
	{Name: "go", Description: "Compile"},
	{Name: "deploy", Description: "Ship a release", Tools: []string{"bash"}},
	{Name: "rollout", Description: "Ship a release slowly", Dependencies: []string{"deploy"}},
	{Name: "manual", Description: "Ship a release by hand", Hidden: true},
}

func names(text string) (found string) {
	for _, m := range regexp.MustCompile(`<skill name="(.*?)"`).FindAllStringSubmatch(text, -1) {
		found += " " + m[1]
	}
	return strings.TrimSpace(found)
}

// route returns the skills attached to each of prompts.
func route(ctx context.Context, t *testing.T, r skill.Router, prompts ...string) (attached []string) {
	t.Helper()
	r.Skills = skills
	hook, err := r.Hook()
	if err != nil {
		t.Fatal(err)
	}
	model := llmtest.NewModel()
	a := agent.New(agent.Config{Model: model, Hooks: []agent.Hook{hook}})
	var before []llm.Message
	for _, prompt := range prompts {
		if _, err := a.Prompt(ctx, prompt); err != nil {
			t.Fatal(err)
		}
		req := model.Last()
		if len(before) > 0 && !reflect.DeepEqual(req.Messages[:len(before)], before) || req.System != "" {
			t.Errorf("the start of the request changed: %+v", req)
		}
		attached, before = append(attached, names(req.Messages[len(req.Messages)-1].Text())), req.Messages
	}
	return attached
}

func TestRouting(t *testing.T) {
	for prompt, want := range map[string]string{
		"ship the release":             "base notes", // the others need bash, or are hidden
		"请看这张发票":                       "pdf",
		"How is the weather at Google": "",
		"use pdf-forms":                "pdf-forms pdf",
		"edit long documents with GO":  "go word sheets",
		"用go edit long documents":      "go word sheets",
	} {
		if got := route(t.Context(), t, skill.Router{}, prompt)[0]; got != want {
			t.Errorf("%q got %q, want %q", prompt, got, want)
		}
	}
}

func TestASkillIsAttachedOnceUnlessItMayBeDropped(t *testing.T) {
	for repeat, want := range map[bool]string{false: "[base notes]", true: "[base base notes]"} {
		if got := fmt.Sprint(route(t.Context(), t, skill.Router{Repeat: repeat}, "house style", "a changelog")); got != want {
			t.Errorf("Repeat %v: %s", repeat, got)
		}
	}
}

func TestAModelOnlySuggests(t *testing.T) {
	router := llmtest.NewModel(llmtest.Say("`deploy`, invented, manual, notes"))
	if got := route(t.Context(), t, skill.Router{Model: router}, "help")[0]; got != "base notes" || strings.Contains(router.Last().System, "deploy") {
		t.Errorf("got %q from\n%s", got, router.Last().System)
	}
}

func TestResolveRefuses(t *testing.T) {
	needs := func(name, other string) resource.Skill {
		return resource.Skill{Name: name, Dependencies: []string{other}}
	}
	for want, set := range map[string][]resource.Skill{
		"cycle: a → b → a":      {needs("a", "b"), needs("b", "a")},
		`"a" depends on "gone"`: {needs("a", "gone")},
		"two skills are named":  {{Name: "a"}, {Name: "a"}},
		`did you mean "aa"`:     {{Name: "aa"}},
	} {
		if _, err := skill.Resolve(set, "a"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestASkillGrantsNothing(t *testing.T) {
	user := access.With(t.Context(), access.Principal{Subject: "ann", TenantID: "acme", Roles: []access.Role{access.User}})
	if got := route(user, t, skill.Router{}, "notes")[0]; got != "" {
		t.Errorf("a user was routed %q", got)
	}
	model := llmtest.NewModel()
	run := func(ctx context.Context, name string) error {
		resolved, err := skill.Resolve(skills, name)
		if err == nil {
			_, err = agent.New(agent.Config{Model: model, System: "Be brief.", Hooks: []agent.Hook{skill.Inject(resolved)}}).Prompt(ctx, "hi")
		}
		return err
	}
	if err := run(user, "notes"); !errors.Is(err, access.ErrDenied) {
		t.Errorf("as a user: %v", err)
	}
	if err := run(t.Context(), "rollout"); err == nil || !strings.Contains(err.Error(), `needs the tool "bash"`) || len(model.Requests()) > 0 {
		t.Errorf("without bash: %v", err)
	}
	if err := run(t.Context(), "notes"); err != nil || names(model.Last().System) != "base notes" || !strings.Contains(model.Last().System, `version="2.0.0"`) {
		t.Errorf("got %q, %v", model.Last().System, err)
	}
}
