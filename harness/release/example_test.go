package release_test

import (
	"context"
	"fmt"

	"github.com/tau/tau"
	"github.com/tau/tau/harness/access"
	"github.com/tau/tau/harness/eval"
	"github.com/tau/tau/harness/release"
	"github.com/tau/tau/llm/llmtest"
	"github.com/tau/tau/resource"
	"github.com/tau/tau/sqlstore"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func as(subject, tenant string, role access.Role) context.Context {
	return access.With(context.Background(), access.Principal{Subject: subject, TenantID: tenant, Roles: []access.Role{role}})
}

func Example() {
	author, reviewer := as("author", "acme", access.Builder), as("reviewer", "acme", access.Admin)
	db := must(sqlstore.Open(author, sqlstore.Memory))
	defer db.Close()
	registry := release.Registry{Store: db.Governed()}

	baseline := must(registry.Create(author, "style", release.Prompt))
	candidate := must(registry.Propose(author, release.Proposal{ArtifactID: "style", Content: "Be brief.", Rationale: "It rambles.", TraceIDs: []string{"4bf92f35"}}))

	d := must(eval.Parse("cases.jsonl", `
{"id": "a", "split": "eval", "input": "Is 7 prime?", "rubric": "equals", "expected": "Yes."}
{"id": "b", "split": "holdout", "input": "Is 11 prime?", "rubric": "equals", "expected": "Yes."}`))
	for _, v := range []release.Version{baseline, candidate} {
		trial, set := v.Trial(), release.Set{}.With(v)
		trial.Start = func(ctx context.Context, dir string, _ []string) (eval.Agent, error) {
			return tau.NewSession(ctx, tau.Config{Model: llmtest.NewModel(llmtest.Say("Yes.")), Dir: dir, Resources: set.Resources(resource.Set{})})
		}
		if err := (eval.Runner{}).Record(author, d, trial); err != nil {
			panic(err)
		}
	}
	fmt.Println(must(registry.Evaluate(author, "style", 2, d, eval.Gate{MinCases: 1, IgnoreLatency: true})).Verdict())

	must(registry.Approve(reviewer, "style", 2, ""))
	must(registry.Publish(reviewer, "style", 2))
	fmt.Println(must(registry.Active(author)).Resources(resource.Set{}).Append)
	// Output:
	// passed
	// [Be brief.]
}
