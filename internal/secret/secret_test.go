package secret

import (
	"fmt"
	"strings"
	"testing"
)

func getenv(name string) string { return map[string]string{"A": " a$B\n", "B_2": "b"}[name] }

func TestExpand(t *testing.T) {
	for text, want := range map[string]string{
		"plain!": "plain!", "$A": "a$B", "Bearer ${B_2}x": "Bearer bx", "$$A $!x": "$A !x", "$ $1 ${": "$ $1 ${", "!echo out": "out",
		"secret$UNSET": "UNSET is not set", "!exit 3": "exit status 3", "!exit 0": "printed nothing",
	} {
		got, err := Expand(t.Context(), getenv, text)
		if err == nil && got != want || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret")) {
			t.Errorf("%q: %q, %v; want %q", text, got, err, want)
		}
	}
	if got := fmt.Sprint(Names("$A-${B} $$C")); got != "[A B]" {
		t.Errorf("names: %s", got)
	}
}

func FuzzLiteral(f *testing.F) {
	f.Add("!$A$$${B}$!")
	f.Fuzz(func(t *testing.T, value string) {
		if got, err := Expand(t.Context(), getenv, Literal(value)); got != value || err != nil {
			t.Errorf("%q came back as %q, %v", value, got, err)
		}
	})
}
