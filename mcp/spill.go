package mcp

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

const maxSpilled = 1 << 30

// A spill keeps, in private files, what is too much for a model, until the client closes.
type spill struct {
	mu          sync.Mutex
	dir         string
	count, size int
}

// save says where data is now, or why it is lost.
func (s *spill) save(data []byte) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var err error
	if s.size+len(data) > maxSpilled {
		err = fmt.Errorf("%d MB of results are saved already", s.size>>20)
	} else if s.dir == "" {
		s.dir, err = os.MkdirTemp("", "tau-mcp-")
	}
	s.count++
	path := filepath.Join(s.dir, strconv.Itoa(s.count))
	if err == nil {
		s.size += len(data)
		err = os.WriteFile(path, data, 0o600)
	}
	if err != nil {
		return "it could not be saved: " + err.Error()
	}
	return "all of it is in " + path
}

func (s *spill) remove() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return os.RemoveAll(s.dir)
}
