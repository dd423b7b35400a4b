//go:build unix

package child

import (
	"os/exec"
	"syscall"
)

// ownGroup also keeps the terminal's Ctrl+C from the program: tau stops it in order.
func ownGroup(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func signalGroup(cmd *exec.Cmd, force bool) {
	signal := syscall.SIGTERM
	if force {
		signal = syscall.SIGKILL
	}
	_ = syscall.Kill(-cmd.Process.Pid, signal) // it fails if all have ended
}
