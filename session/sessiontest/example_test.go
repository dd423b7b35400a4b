package sessiontest_test

import (
	"testing"

	"github.com/tau/tau/session"
	"github.com/tau/tau/session/sessiontest"
)

func ExampleRun() {
	_ = func(t *testing.T) { // in your package, this is TestStore
		sessiontest.Run(t, func(t *testing.T) session.Store { return session.Files(t.TempDir()) })
	}
}
