package sqlstore

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tau/tau/harness/search"
)

// TestAnUpdatedIndexEqualsAFreshOne changes a collection at random, across the end of a block.
func TestAnUpdatedIndexEqualsAFreshOne(t *testing.T) {
	onBoth(t, func(t *testing.T, db *DB) {
		ctx, x, c, r := t.Context(), db.Index(), search.Collection{Name: "c"}, rand.New(rand.NewPCG(3, 4))
		words := func() string {
			return fmt.Sprint("w", r.IntN(9), " w", r.IntN(40), strings.Repeat(" \x00工具", r.IntN(3)))
		}
		_, err := x.Update(ctx, c, nil, nil)
		must(t, err)
		_, err = exec(ctx, db.pool, `UPDATE tau_collections SET next_doc = $1`, search.BlockSize-100)
		must(t, err)
		var live []search.Source
		drop := func(id string) {
			live = slices.DeleteFunc(live, func(s search.Source) bool { return s.ID == id })
		}
		for range 40 {
			remove, put := fmt.Sprint("\xff", r.IntN(30)), make([]search.Source, r.IntN(8))
			drop(remove)
			for i := range put {
				put[i].ID = fmt.Sprint("\xff", r.IntN(30))
				for range r.IntN(4) {
					put[i].Entries = append(put[i].Entries, search.Entry{Text: words(), Label: "l", Vector: search.Vector{Values: []float32{1, 2}}})
				}
				drop(put[i].ID)
				live = append(live, put[i])
			}
			_, err := x.Update(ctx, c, put, []string{remove})
			must(t, err)

			var all, want []search.Match
			fresh, query := new(search.Index), words()
			for _, s := range live {
				for _, e := range s.Entries {
					fresh.Add(e.Text)
					all = append(all, search.Match{Source: s.ID, Text: e.Text})
				}
			}
			for _, h := range fresh.Search(query, 7) {
				all[h.Doc].Score = h.Score
				want = append(want, all[h.Doc])
			}
			if got, err := x.Search(ctx, search.Query{Text: query, Limit: 7}, c); err != nil || show(got) != show(want) {
				t.Fatalf("%q: %v\n%+v, want\n%+v", query, err, got, want)
			}
		}
		for _, s := range live {
			_, err := x.Update(ctx, c, nil, []string{s.ID})
			must(t, err)
		}
		var left int
		must(t, db.pool.QueryRowContext(ctx, `SELECT texts + length + (SELECT COUNT(*) FROM tau_postings) + (SELECT COUNT(*) FROM tau_entries) FROM tau_collections`).Scan(&left))
		if left != 0 {
			t.Errorf("removing all left %d behind", left)
		}
	})
}

func TestTheNearestVectorIsFoundAmongMany(t *testing.T) {
	onBoth(t, func(t *testing.T, db *DB) {
		c, r, sources := search.Collection{Name: "c"}, rand.New(rand.NewPCG(5, 6)), make([]search.Source, 2000)
		near := func(v []float32, noise float64) search.Vector {
			v = slices.Clone(v)
			for i := range v {
				v[i] += float32(noise * r.NormFloat64())
			}
			return search.Vector{Model: "m", Values: v}
		}
		for i := range sources {
			sources[i] = search.Source{ID: fmt.Sprint(i), Entries: []search.Entry{{Vector: near(make([]float32, 100), 1)}}}
		}
		_, err := db.Index().Update(t.Context(), c, sources, nil)
		must(t, err)
		for _, s := range sources[:10] {
			got, err := db.Index().Search(t.Context(), search.Query{Vector: near(s.Entries[0].Vector.Values, 1), Limit: 1}, c)
			if err != nil || len(got) != 1 || got[0].Source != s.ID {
				t.Errorf("near %s: %v, %v", s.ID, got, err)
			}
		}
	})
}
