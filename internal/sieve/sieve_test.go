package sieve_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/tau/tau/internal/sieve"
)

func TestABadLineIsAnsweredAndCostsNoOther(t *testing.T) {
	var out strings.Builder
	passed, err := io.ReadAll(sieve.New(strings.NewReader("good 1\r\njunk\n\n{\"id\":\"x\"}\ngood 2"), &out, func(line []byte) error {
		if !bytes.HasPrefix(line, []byte("good")) {
			return errors.New("no good")
		}
		return nil
	}))
	if string(passed) != "good 1\ngood 2\n" || err != nil {
		t.Errorf("passed %q, %v", passed, err)
	}
	junk, request, _ := strings.Cut(out.String(), "\n")
	if !strings.Contains(junk, `"id":null`) || !strings.Contains(junk, "-32700") || !strings.Contains(request, `"id":"x"`) || !strings.Contains(request, "no good") {
		t.Errorf("answered %s", &out)
	}
}
