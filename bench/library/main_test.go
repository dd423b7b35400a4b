//go:build unix

package main

import (
	"path/filepath"
	"testing"

	"github.com/tau/tau/bench/internal/load"
)

func TestMain(m *testing.M) {
	load.Launch()
	m.Run()
}

func TestTauDoesTheWorkAndAnIdlerIsCaught(t *testing.T) {
	client := filepath.Join(t.TempDir(), "tau")
	if err := load.Build("library/tau", client); err != nil {
		t.Fatal(err)
	}
	for _, w := range workloads() {
		if u, err := w.measure(client, false); err != nil || u.Milliseconds <= 0 || u.Megabytes <= 0 {
			t.Errorf("%s: %v, %v", w.name, u, err)
		}
		if _, err := w.measure("/bin/echo", false); err == nil {
			t.Errorf("%s: echo passed", w.name)
		}
	}
}
