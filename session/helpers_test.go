package session_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tau/tau/llm"
	"github.com/tau/tau/session"
)

const header = `{"type":"session","version":3,"id":"s","timestamp":"2026-01-01T00:00:00.000Z","cwd":"/work"}`

// entry returns a line whose ID is id. A parent of "" is null.
func entry(typ, id, parent, fields string) string {
	parent = strings.Replace(fmt.Sprintf("%q", parent), `""`, "null", 1)
	return fmt.Sprintf(`{"type":%q,"id":%q,"parentId":%s,"timestamp":"2026-01-01T00:00:00.000Z",%s}`, typ, id, parent, fields)
}

// prompt returns the line of a prompt whose text is its ID.
func prompt(id, parent string) string {
	return entry("message", id, parent, fmt.Sprintf(`"message":{"role":"user","content":%q,"timestamp":1}`, id))
}

func compaction(id, parent, firstKept string) string {
	return entry("compaction", id, parent, fmt.Sprintf(`"summary":%q,"firstKeptEntryId":%q,"tokensBefore":9`, id, firstKept))
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t testing.TB, lines ...string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "s.jsonl")
	check(t, os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o600))
	return path
}

func open(t testing.TB, path string) *session.Tree {
	t.Helper()
	tree, err := session.Open(t.Context(), session.Files(filepath.Dir(path)), path)
	check(t, err)
	t.Cleanup(func() { _ = tree.Close() })
	return tree
}

func read(t testing.TB, path string) *session.Tree {
	t.Helper()
	tree, err := session.Read(t.Context(), session.Files(filepath.Dir(path)), path)
	check(t, err)
	return tree
}

// texts gives a summary as its bare text.
func texts(messages []llm.Message) (out []string) {
	for _, m := range messages {
		text := m.Text()
		if _, summary, ok := strings.Cut(text, "<summary>\n"); ok {
			text = strings.TrimSuffix(summary, "\n</summary>")
		}
		out = append(out, text)
	}
	return out
}

func expect(t testing.TB, tree *session.Tree, want ...string) {
	t.Helper()
	if got := texts(tree.Messages()); !slices.Equal(got, want) {
		t.Fatalf("the model would get %.80q, want %.80q", got, want)
	}
}
