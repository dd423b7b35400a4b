package eval_test

import (
	"context"
	"fmt"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/harness/eval"
	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/llmtest"
)

func Example() {
	d, err := eval.Parse("capitals.jsonl", `
{"id": "no", "split": "eval", "input": "The capital of Norway?", "rubric": "contains", "expected": "Oslo"}
{"id": "pe", "split": "holdout", "input": "The capital of Peru?", "rubric": "contains", "expected": "Lima"}`)
	if err != nil {
		panic(err)
	}
	version := func(name string, model llm.Model) eval.Version {
		return eval.Version{Name: name, Start: func(context.Context, string, []string) (eval.Agent, error) {
			return agent.New(agent.Config{Model: model}), nil
		}}
	}
	baseline := version("old", llmtest.NewModel(llmtest.Say("Oslo or Lima")))
	candidate := version("new", llmtest.NewModel(llmtest.Say("Oslo")))

	if err := (eval.Runner{Repeats: 3}).Record(context.Background(), d, baseline, candidate); err != nil {
		panic(err)
	}
	report, err := eval.Compare(d, baseline, candidate, eval.Gate{MinCases: 1, IgnoreLatency: true})
	if err != nil {
		panic(err)
	}
	for _, failure := range report.Failures {
		fmt.Println(failure)
	}
	// Output:
	// holdout: the pass rate, 0%, is under 80%
	// holdout: the pass rate fell from 100% to 0%
}
