package sandbox

import (
	"fmt"
	"os/exec"
	"slices"
	"sync"
)

const sandboxExec = "/usr/bin/sandbox-exec"

var seatbeltLack = sync.OnceValue(func() error {
	if err := exec.Command(sandboxExec, "-p", "(version 1)(allow default)", "/usr/bin/true").Run(); err != nil {
		return fmt.Errorf("there is no sandbox, as sandbox-exec does not work here (%w)", err)
	}
	return nil
})

// Available reports why this system cannot confine commands, or nil if it can.
func Available() error { return seatbeltLack() }

func (c *Confinement) apply(cmd *exec.Cmd, p *plan) error {
	cmd.Args = slices.Concat([]string{sandboxExec}, c.box.seatbeltArgs(p), []string{cmd.Path}, cmd.Args[1:])
	cmd.Path = sandboxExec
	return nil
}
