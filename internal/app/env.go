package app

import (
	"os"
	"slices"
	"strings"

	"github.com/tau/tau/internal/textfile"
	"github.com/tau/tau/llm/catalog"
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

// speaksToTau reports whether a .env file sets something of tau's. Most projects
// keep one for themselves, in any dialect, and that is no reason to ask for trust.
func speaksToTau(path string) bool {
	text, err := textfile.Read(path)
	known := catalog.Variables()
	for line := range strings.Lines(text) {
		name, _, _ := strings.Cut(strings.TrimPrefix(strings.TrimSpace(line), "export "), "=")
		name = strings.TrimSpace(name)
		if slices.Contains(known, name) || strings.HasPrefix(strings.TrimPrefix(name, "PI_"), "AGENT_") {
			return true
		}
	}
	return err != nil
}
