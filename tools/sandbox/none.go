//go:build !linux && !darwin

package sandbox

import (
	"errors"
	"os/exec"
	"runtime"
)

// Available reports why this system cannot confine commands, or nil if it can.
func Available() error { return errors.New("there is no sandbox on " + runtime.GOOS) }

func (c *Confinement) apply(*exec.Cmd, *plan) error { return Available() }
