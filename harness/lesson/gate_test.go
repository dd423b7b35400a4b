package lesson_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tau/tau/harness/lesson"
)

func TestLoadCases(t *testing.T) {
	const good = `{"id": "a", "tags": [], "shouldApply": true, "baselinePassed": false, "candidatePassed": false, "note": "mine"}`
	for _, c := range [][3]string{
		{"{", "\ufeff{", ""},
		{good, "[", "one whole JSON object"},
		{`"baselinePassed": false`, `"baselinePassed": null`, "baselinePassed is missing"},
		{"true", `"yes"`, "shouldApply"},
		{"candidatePassed", "candidate_passed", `did you mean "candidatePassed"`},
	} {
		path := filepath.Join(t.TempDir(), "cases.jsonl")
		if err := os.WriteFile(path, []byte("// results\r\n\r\n"+strings.Replace(good, c[0], c[1], 1)), 0o600); err != nil {
			t.Fatal(err)
		}
		cases, err := lesson.LoadCases(path)
		if c[2] == "" && (len(cases) != 1 || cases[0].CandidatePassed == nil) ||
			c[2] != "" && (err == nil || !strings.HasPrefix(err.Error(), path+":3") || !strings.Contains(err.Error(), c[2])) {
			t.Errorf("%q: %v, %v", c, cases, err)
		}
	}
}
