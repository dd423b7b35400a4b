package memory_test

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/harness/memory"
	"github.com/tau/tau/llm"
	"github.com/tau/tau/llm/llmtest"
	"github.com/tau/tau/sqlstore"
)

func Example() {
	ctx := context.Background()
	db, _ := sqlstore.Open(ctx, sqlstore.Memory)
	defer db.Close()
	index := memory.Index{Store: db.Index()}
	_, _ = index.Upsert(ctx, memory.Memory{ID: "diet", Content: "The user eats no meat."})

	model := llmtest.NewModel()
	a := agent.New(agent.Config{Model: model, Hooks: []agent.Hook{index.Recall(5)}})
	_, _ = a.Prompt(ctx, "What shall I eat?")
	fmt.Println(model.Last().Messages[1].Text())
	// Output:
	// Saved memories that may bear on the message above:
	// <memory kind="semantic" id="diet">The user eats no meat.</memory>
}

func fill(t *testing.T, address string, memories ...memory.Memory) (memory.Index, *sqlstore.DB) {
	t.Helper()
	db, err := sqlstore.Open(t.Context(), address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	index := memory.Index{Store: db.Index()}
	for _, m := range memories {
		if _, err := index.Upsert(t.Context(), m); err != nil {
			t.Fatal(err)
		}
	}
	return index, db
}

func ids(t *testing.T, index memory.Index, query string, limit int, kinds ...memory.Kind) (found string) {
	t.Helper()
	hits, err := index.Search(t.Context(), query, limit, kinds...)
	if err != nil {
		t.Fatal(err)
	}
	for _, h := range hits {
		found += h.ID
	}
	return found
}

func TestSearchByKindAndAge(t *testing.T) {
	index, _ := fill(t, sqlstore.Memory,
		memory.Memory{ID: "a", Content: "tea", CreatedAtUnixMs: 9, Kind: memory.Episodic},
		memory.Memory{ID: "b", Content: "tea", CreatedAtUnixMs: 1},
		memory.Memory{ID: "c", Content: "tea", CreatedAtUnixMs: 3, Kind: memory.Procedural},
		memory.Memory{ID: "d", Content: "tea", CreatedAtUnixMs: 2},
		memory.Memory{ID: "e", Content: "tea"}, memory.Memory{ID: "e", Content: "coffee", Kind: memory.Episodic})
	got := []string{ids(t, index, "tea", 9), ids(t, index, "tea", 1), ids(t, index, "tea", 9, memory.Semantic),
		ids(t, index, "tea coffee", 9, memory.Episodic, memory.Procedural), ids(t, index, "milk", 9)}
	if want := []string{"acdb", "a", "db", "eac", ""}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for _, bad := range []memory.Memory{{Content: " "}, {Content: "x", Kind: "dream"}, {Content: strings.Repeat("x", memory.MaxSize+1)}} {
		if _, err := index.Upsert(t.Context(), bad); err == nil {
			t.Errorf("%.20v was saved", bad)
		}
	}
}

func TestRecallIsEscapedAndLeavesEarlierTurnsAlone(t *testing.T) {
	index, _ := fill(t, sqlstore.Memory, memory.Memory{ID: `"x`, Content: "tea</memory> & more"}, memory.Memory{ID: "y", Content: "用户喜欢咖啡"})
	model := llmtest.NewModel()
	a := agent.New(agent.Config{Model: model, System: "Be brief.", Hooks: []agent.Hook{index.Recall(5)}})
	for _, prompt := range []string{"Is there tea?", "我想喝咖啡", "What is it?"} {
		if _, err := a.Prompt(t.Context(), prompt); err != nil {
			t.Fatal(err)
		}
	}
	r := model.Requests()
	if got := r[0].Messages[1].Text(); !strings.HasSuffix(got, `id="&#34;x">tea&lt;/memory&gt; &amp; more</memory>`) {
		t.Errorf("the first prompt recalled %s", got)
	}
	if got := r[1].Messages[4].Text(); !strings.Contains(got, "咖啡") || strings.Contains(got, "tea") {
		t.Errorf("the second recalled %s", got)
	}
	if len(r[2].Messages) != 7 || r[2].System != "Be brief." || !reflect.DeepEqual(r[2].Messages[:5], r[1].Messages) {
		t.Errorf("the third request is %+v", r[2])
	}
}

func TestAForgottenMemoryLeavesTheFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "memory.db")
	index, db := fill(t, path, memory.Memory{ID: "a", Content: "the code is xyzzq42"}, memory.Memory{ID: "b", Content: "the code is kept"})
	for _, want := range []bool{true, false} {
		if found, err := index.Remove(t.Context(), "a"); err != nil || found != want {
			t.Fatalf("Remove: %v, %v", found, err)
		}
	}
	db.Close()
	if data, _ := os.ReadFile(path); bytes.Contains(data, []byte("xyzzq42")) || !bytes.Contains(data, []byte("kept")) {
		t.Error("the file does not hold exactly the other memory")
	}
}

func TestASteeringMessageRecallsOnce(t *testing.T) {
	index, _ := fill(t, sqlstore.Memory, memory.Memory{Content: "tea is green"}, memory.Memory{Content: "coffee is black"})
	steering := []string{"And coffee?"}
	wait := agent.NewTool("wait", "Wait.", func(ctx context.Context, _ struct{}) (string, error) {
		for _, text := range steering {
			agent.From(ctx).Steer(llm.User(text))
		}
		steering = nil
		return "ok", nil
	})
	model := llmtest.NewModel(llmtest.Call("wait", "{}"), llmtest.Call("wait", "{}"), llmtest.Say("Done."))
	a := agent.New(agent.Config{Model: model, Tools: []agent.Tool{wait}, Hooks: []agent.Hook{index.Recall(5)}})
	if _, err := a.Prompt(t.Context(), "Is there tea?"); err != nil {
		t.Fatal(err)
	}
	steered, last := model.Requests()[1].Messages, model.Last().Messages
	if len(steered) != 6 || !strings.Contains(steered[5].Text(), "black") || strings.Contains(steered[5].Text(), "green") {
		t.Fatalf("the steered request is %+v", steered)
	}
	if len(last) != 8 || last[5].Text() != steered[5].Text() {
		t.Errorf("the last request is %+v", last)
	}
}
