// Package progress shows how far a long job has come, on one line of a terminal.
package progress

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"
)

const (
	cells    = 24
	interval = 100 * time.Millisecond
)

// A Bar is safe for concurrent use.
type Bar struct {
	mu           sync.Mutex
	w            io.Writer // nil if there is nothing to draw on
	label        string
	began, drawn time.Time
}

// New returns a bar that draws on w if that is a terminal, and else does nothing.
func New(w io.Writer, label string) *Bar {
	if f, ok := w.(*os.File); !ok || !term.IsTerminal(int(f.Fd())) || os.Getenv("TERM") == "dumb" {
		w = nil
	}
	return &Bar{w: w, label: label, began: time.Now()}
}

// Set says that done of total steps are done.
func (b *Bar) Set(done, total int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if now := time.Now(); b.w != nil && total > 0 && now.Sub(b.drawn) >= interval {
		b.drawn = now
		fmt.Fprintf(b.w, "\r%s %s\x1b[K", b.label, render(min(max(done, 0), total), total, now.Sub(b.began)))
	}
}

// Close erases the bar.
func (b *Bar) Close() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.w != nil && !b.drawn.IsZero() {
		fmt.Fprint(b.w, "\r\x1b[K")
	}
	b.w = nil
}

func render(done, total int, elapsed time.Duration) string {
	full := cells * done / total
	line := fmt.Sprintf("%s%s %d/%d", strings.Repeat("█", full), strings.Repeat("░", cells-full), done, total)
	if done > 0 && done < total && elapsed >= time.Second {
		line += fmt.Sprintf(", %v left", (elapsed / time.Duration(done) * time.Duration(total-done)).Round(time.Second))
	}
	return line
}
