package knowledge

import (
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

func TestWhereChunksEnd(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	for text, want := range map[string][]int{
		" \n\n":                               nil,
		x(400) + "\n" + x(399):                {800},
		x(400) + "\r\n" + x(399):              {400, 399},
		x(800) + "\n" + x(1):                  {800, 1},
		x(2000):                               {800, 800, 400},
		x(499) + ". " + x(100) + " " + x(300): {500, 401},
		x(600) + " " + x(300):                 {600, 300},
		strings.Repeat("字", 599) + "。" + x(300): {600, 300},
	} {
		var got []int
		for c := range chunks(text) {
			got = append(got, c.end-c.start)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%.20q: %v, want %v", text, got, want)
		}
	}
}

func FuzzChunks(f *testing.F) {
	f.Add("a 🙂。\r\n\n 字", uint8(200))
	f.Add("\xe5 x\u3000", uint8(255))
	f.Fuzz(func(t *testing.T, piece string, n uint8) {
		text := strings.Repeat(piece, int(n))
		runes, end := []rune(text), 0
		for c := range chunks(text) {
			if size := utf8.RuneCountInString(c.text); size == 0 || size > MaxChunk || !slices.Equal(runes[c.start:c.end], []rune(c.text)) ||
				strings.TrimSpace(string(runes[end:c.start])) != "" || c.line != 1+strings.Count(string(runes[:c.start]), "\n") {
				t.Fatalf("after %d comes %+v", end, c)
			}
			end = c.end
		}
		if strings.TrimSpace(string(runes[end:])) != "" {
			t.Fatalf("the text after %d is lost", end)
		}
	})
}
