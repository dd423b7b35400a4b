package lesson_test

import (
	"context"
	"fmt"

	"github.com/tau/tau/harness/access"
	"github.com/tau/tau/harness/lesson"
	"github.com/tau/tau/sqlstore"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func Example() {
	ctx := access.With(context.Background(), access.Local())
	db := must(sqlstore.Open(ctx, sqlstore.Memory))
	defer db.Close()
	book := lesson.Book{Store: db.Governed()}

	for id, tags := range map[string][]string{"e1": {"http"}, "e2": {"http"}, "e3": {"http", "payment"}} {
		if err := book.Record(ctx, lesson.Episode{ID: id, TaskID: id, Tags: tags, Input: "Call the API.", Outcome: lesson.Failure}); err != nil {
			panic(err)
		}
	}
	must(book.Propose(ctx, lesson.Proposal{
		MemoryID: "retry", Text: "Retry after a 503.", Rationale: "They pass, but a payment may be made twice.",
		Support: []string{"e1", "e2"}, Counterexamples: []string{"e3"}, AllTags: []string{"http"}, NoneTags: []string{"payment"},
	}))
	must(book.Evaluate(ctx, "retry", 1, []lesson.Case{
		{ID: "fetch", Tags: []string{"http"}, ShouldApply: true, CandidatePassed: new(true)},
		{ID: "charge", Tags: []string{"http", "payment"}, BaselinePassed: true},
	}))
	must(book.Activate(ctx, "retry", 1, ""))

	// lesson.Hook(book.Active, task) does this for each prompt of an agent.
	fmt.Println(lesson.Prompt(must(book.Active(ctx)), lesson.Task{Tags: []string{"http"}}))
	// Output:
	// Reviewed lessons from earlier tasks of this kind:
	// <governed_memory id="retry" version="1" scope="default" sources="e1,e2">Retry after a 503.</governed_memory>
}
