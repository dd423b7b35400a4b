package sessiontest_test

import (
	"testing"

	"github.com/tau/tau/session"
	"github.com/tau/tau/session/sessiontest"
)

func TestMemory(t *testing.T) {
	sessiontest.Run(t, func(*testing.T) session.Store { return new(session.Memory) })
}

func TestFiles(t *testing.T) {
	sessiontest.Run(t, func(t *testing.T) session.Store { return session.Files(t.TempDir()) })
}
