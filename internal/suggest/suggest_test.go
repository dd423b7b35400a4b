package suggest_test

import (
	"testing"

	"github.com/tau/tau/internal/suggest"
)

func TestNearest(t *testing.T) {
	for typed, want := range map[string]string{"modl": "model", "MODEL": "model", "compct": "compact", "weather": ""} {
		if got := suggest.Nearest(typed, []string{"compact", "model", "new"}); got != want {
			t.Errorf("%q gave %q, want %q", typed, got, want)
		}
	}
}
