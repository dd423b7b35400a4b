package llm_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/llmtest"
)

func routerOf(t *testing.T, models ...llm.Model) *llm.Router {
	var routes []llm.Route
	for i, m := range models {
		routes = append(routes, llm.Route{Name: string(rune('a' + i)), Model: m})
	}
	r, err := llm.NewRouter(routes...)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func ExampleRouter() {
	router, _ := llm.NewRouter(
		llm.Route{Name: "main", Model: llmtest.NewModel(llmtest.Reply{Err: llm.ErrServer})},
		llm.Route{Name: "spare", Model: llmtest.NewModel(llmtest.Say("hello"))})
	reply, _ := router.Generate(context.Background(), llm.Request{Messages: []llm.Message{llm.User("hi")}})
	fmt.Println(reply.Text())
	for _, s := range router.Stats() {
		fmt.Println(s.Route, s.Role, s.Requests, s.Successes, s.Failures)
	}
	// Output:
	// hello
	// main generator 1 0 1
	// spare generator 1 1 0
}

func TestRouterChoosesByPurpose(t *testing.T) {
	r, _ := llm.NewRouter(
		llm.Route{Name: "strict", Model: llmtest.NewModel(llmtest.Say("strict")), When: func(p llm.Purpose) bool { return p.Role == "judge" }},
		llm.Route{Name: "coder", Model: llmtest.NewModel(llmtest.Say("coder")), When: func(p llm.Purpose) bool { return p.Task == "code" }})
	for purpose, want := range map[llm.Purpose]string{
		{Role: "judge", Task: "code"}: "strict", {Task: "code"}: "coder", {Role: "judge", Prefer: "coder"}: "coder",
		{Task: "code", Prefer: "nonesuch"}: "", {Task: "poem"}: "",
	} {
		if reply, _, err := noticed(llm.WithPurpose(t.Context(), purpose), r); reply.Text() != want || (err != nil) != (want == "") {
			t.Errorf("%+v: %q, %v", purpose, reply.Text(), err)
		}
	}
	if stats := r.Stats(); len(stats) != 3 || stats[2].Role != "judge" || stats[2].Usage.Input != 100 {
		t.Errorf("stats: %+v", stats)
	}
	m := llmtest.NewModel()
	for _, routes := range [][]llm.Route{nil, {{}}, {{Model: m}, {Model: m}}} {
		if _, err := llm.NewRouter(routes...); err == nil {
			t.Errorf("took %v", routes)
		}
	}
}

func TestRouterFitsTheRequestToEachModel(t *testing.T) {
	small := llmtest.NewModel()
	small.Spec.Reasoning, small.Spec.MaxTokens = false, 500
	var notice llm.Notice
	_, err := routerOf(t, llmtest.NewModel(failing(llm.ErrQuota)), small).Generate(t.Context(),
		llm.Request{Thinking: llm.LevelHigh, MaxTokens: 9000, OnNotice: func(n llm.Notice) { notice = n }})
	if got := small.Last(); err != nil || got.Thinking != llm.LevelOff || got.MaxTokens != 500 || notice.Kind != llm.NoticeFallback || notice.Model != "b" {
		t.Errorf("%v: sent %+v after %+v", err, got, notice)
	}
}

func TestRouterReportsEveryFailure(t *testing.T) {
	_, _, err := noticed(t.Context(), routerOf(t, llmtest.NewModel(failing(llm.ErrAuth)), llmtest.NewModel(failing(llm.ErrServer))))
	if !errors.Is(err, llm.ErrAuth) || !errors.Is(err, llm.ErrServer) || !llm.Retryable(err) {
		t.Error(err)
	}
}

func TestRouterStopsAtCancelAndAtSchemaFailure(t *testing.T) {
	spare := llmtest.NewModel()
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	_, _, cancelled := noticed(ctx, routerOf(t, llmtest.NewModel(llmtest.Reply{Hang: true}), spare))
	_, _, unfit := llm.Object[city](t.Context(), routerOf(t, llmtest.NewModel(llmtest.Say("no JSON")), spare), llm.Request{})
	if cancelled == nil || unfit == nil || len(spare.Requests()) > 0 {
		t.Errorf("%v, %v, and %d fallbacks", cancelled, unfit, len(spare.Requests()))
	}
}

func TestRouterRestsAFailingRoute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := llmtest.NewModel(failing(llm.ErrServer))
		r := routerOf(t, first, llmtest.NewModel())
		tries := func(calls, want int) {
			t.Helper()
			before := len(first.Requests())
			for range calls {
				if _, _, err := noticed(t.Context(), r); err != nil {
					t.Fatal(err)
				}
			}
			if got := len(first.Requests()) - before; got != want {
				t.Errorf("%d of %d calls tried the first route, want %d", got, calls, want)
			}
		}
		tries(10, 3)
		time.Sleep(31 * time.Second)
		tries(10, 1)
		first.Play(llmtest.Say("back"), failing(llm.ErrInvalid)) // a bad request says nothing of its health
		time.Sleep(31 * time.Second)
		tries(10, 10)

		only := llmtest.NewModel(failing(llm.ErrServer), failing(llm.ErrServer), failing(llm.ErrServer), llmtest.Say("ok"))
		if _, _, err := noticed(t.Context(), llm.Wrap(routerOf(t, only), llm.Retry{Delay: 1}.Do)); err != nil {
			t.Errorf("a resting route was not tried as the last resort: %v", err)
		}
	})
}
