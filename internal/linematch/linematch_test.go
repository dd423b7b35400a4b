package linematch

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// agree checks the matching lines against those of package regexp.
func agree(t *testing.T, expr string, ignoreCase bool, text string) {
	t.Helper()
	p, err := Compile(expr, false, ignoreCase)
	if err != nil {
		return
	}
	var got, want []int
	offset := 0
	for line := range strings.Lines(text) {
		if p.re.MatchString(strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r")) {
			want = append(want, offset)
		}
		offset += len(line)
	}
	m := p.Matcher()
	m.Reset([]byte(text))
	for start, end, ok := m.Next(0); ok; start, end, ok = m.Next(end + 1) {
		got = append(got, start)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q (ignoring case: %v) in %.300q: lines at %v, want %v", expr, ignoreCase, text, got, want)
	}
}

func random(rng *rand.Rand, n int, parts ...string) string {
	var out strings.Builder
	for range n {
		out.WriteString(parts[rng.IntN(len(parts))])
	}
	return out.String()
}

func TestAgreesWithRegexp(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		expr := random(rng, 1+rng.IntN(6), "a", "ab", "K", "s", "é", "世", " ", ".", "*", "+", "?", "|", "{2}", "{0,2}", "^", "$", `\b`, `\B`, `\w`, `\s`, "[^a]", "(a|ks)", "(?i:B)", `\n`, `\x{FFFD}`)
		agree(t, expr, rng.IntN(2) == 0, random(rng, 60, "a", "b", "A", "B", "k", "K", "\u212a", "s", "ſ", "é", "É", "世", " ", "\xff", "\n", "\r\n"))
	}
}

func TestManyStatesStayBounded(t *testing.T) {
	agree(t, "[ab]*a[ab]{14}[cd]", false, random(rand.New(rand.NewPCG(3, 4)), 20_000, "a", "b", "ab", "ba", "aab", "bba")+"c\n")
}

func FuzzAgreesWithRegexp(f *testing.F) {
	f.Add(`func \w+\(|^TODO$`, true, "FUNC a(\r\ntodo\nx")
	f.Fuzz(agree)
}
