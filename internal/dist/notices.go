package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// notices returns the licence texts of Go and of each module in the binary.
// A module that has none is an error: nobody may ship it.
func (p platform) notices() ([]byte, error) {
	root, err := p.goCommand("env", "GOROOT")
	if err != nil {
		return nil, err
	}
	list, err := p.goCommand("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Version}}\t{{.Dir}}{{end}}{{end}}", "./cmd/tau")
	if err != nil {
		return nil, err
	}
	modules := slices.Compact(slices.Sorted(strings.SplitSeq(list, "\n")))
	var b bytes.Buffer
	for _, module := range append(modules, "The Go standard library\t"+root) {
		name, dir, _ := strings.Cut(module, "\t")
		texts, err := licences(dir)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		fmt.Fprintf(&b, "==== %s ====\n\n%s\n\n", name, texts)
	}
	return b.Bytes(), nil
}

func licences(dir string) (texts []byte, err error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		name := strings.ToUpper(e.Name())
		if e.IsDir() || !slices.ContainsFunc([]string{"LICEN", "COPYING", "NOTICE"}, func(word string) bool { return strings.Contains(name, word) }) {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, e.Name()))
		if err != nil {
			return nil, err
		}
		texts = append(append(texts, text...), '\n')
	}
	if texts == nil {
		return nil, fmt.Errorf("no licence file in %s", dir)
	}
	return texts, nil
}
