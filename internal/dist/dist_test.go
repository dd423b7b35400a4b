package main

import (
	"runtime"
	"strings"
	"testing"
)

func TestEveryLinkedModuleHasItsLicence(t *testing.T) {
	t.Chdir("../..")
	notices, err := platform{runtime.GOOS, runtime.GOARCH}.notices()
	for _, want := range []string{"==== github.com/spf13/cobra v", "Apache License", "==== The Go standard library"} {
		if !strings.Contains(string(notices), want) {
			t.Errorf("%q is missing; error %v", want, err)
		}
	}
}
