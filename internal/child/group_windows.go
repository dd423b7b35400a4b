package child

import (
	"os/exec"
	"strconv"
	"syscall"
)

func ownGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// signalGroup has no gentle form: Windows has none for a program without a window.
func signalGroup(cmd *exec.Cmd, force bool) {
	// Once the process has been waited for, its id may be another's.
	if force && cmd.Process.WithHandle(func(uintptr) {}) == nil {
		_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(cmd.Process.Pid)).Run() // it fails if all have ended
		_ = cmd.Process.Kill()
	}
}
