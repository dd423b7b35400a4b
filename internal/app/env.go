package app

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/tau/tau/internal/textfile"
	"github.com/tau/tau/resource"
)

// Env holds the variables that tau itself reads: the process's environment, then
// --env-file, then a trusted project's .env. Those files are never exported, so
// a child process sees none of them.
type Env struct{ files []envFile }

type envFile struct {
	path string
	vars map[string]string
}

// Lookup has the contract of [os.LookupEnv].
func (e *Env) Lookup(name string) (value string, ok bool) {
	value, source := e.find(name)
	return value, source != ""
}

// Get has the contract of [os.Getenv].
func (e *Env) Get(name string) string {
	value, _ := e.find(name)
	return value
}

// Source says where a variable is set, such as "AI_MODEL in /work/.env", or is "" if it is not.
func (e *Env) Source(name string) string {
	_, source := e.find(name)
	return source
}

func (e *Env) find(name string) (value, source string) {
	if value, ok := os.LookupEnv(name); ok {
		return value, name
	}
	for _, f := range e.files {
		if value, ok := f.vars[name]; ok {
			return value, name + " in " + f.path
		}
	}
	return "", ""
}

func (e *Env) add(path string) error {
	vars, err := resource.ReadEnv(path)
	e.files = append(e.files, envFile{path, vars})
	return err
}

// projectEnv returns the path of dir's .env if that sets something of tau's.
// Most projects keep one for themselves, in any dialect, and it is left alone.
func projectEnv(dir string) (path string, ok bool) {
	path = filepath.Join(dir, ".env")
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return "", false
	}
	text, err := textfile.Read(path)
	for line := range strings.Lines(text) {
		name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		if isOurs(strings.TrimSpace(name)) {
			return path, true
		}
	}
	return path, err != nil
}

func isOurs(name string) bool {
	for _, prefix := range []string{"AGENT_", "PI_AGENT_", "AI_PROVIDER", "AI_MODEL", "MINIMAX_", "TAU_"} {
		if strings.HasPrefix(name, prefix) {
			return true
		}
	}
	return strings.HasSuffix(strings.TrimSuffix(name, "_FILE"), "_API_KEY")
}
