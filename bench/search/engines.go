//go:build unix

package main

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"github.com/blevesearch/bleve/v2"
	"github.com/blevesearch/bleve/v2/analysis/lang/en"

	"github.com/tau/tau/harness/knowledge"
	"github.com/tau/tau/harness/search"
	"github.com/tau/tau/sqlstore"
)

const depth = 10

// An index is open on the disk. find returns the ids of the best documents, and reads their text.
type index struct {
	add   func([]knowledge.Document) error
	find  func(query string) ([]string, error)
	close func() error
}

type engine struct {
	name string
	open func(dir string) (index, error)
}

func tau(name string, embedder search.Embedder) engine {
	ctx := context.Background()
	return engine{name, func(dir string) (index, error) {
		db, err := sqlstore.Open(ctx, filepath.Join(dir, "tau.db"))
		if err != nil {
			return index{}, err
		}
		base := knowledge.Base{Store: db.Index(), Embedder: embedder}
		return index{
			add: func(docs []knowledge.Document) error {
				_, err := base.Add(ctx, docs...)
				return err
			},
			find: func(query string) (ids []string, err error) {
				hits, err := base.Search(ctx, query, depth)
				for _, h := range hits {
					ids = append(ids, h.Citation.SourceID)
				}
				return ids, err
			},
			close: db.Close,
		}, nil
	}}
}

// openBleve sets bleve up at its leanest for this job: BM25, its English analyzer,
// one field, and no positions or doc values.
func openBleve(dir string) (index, error) {
	field := bleve.NewTextFieldMapping()
	field.Analyzer, field.IncludeTermVectors, field.IncludeInAll, field.DocValues = en.AnalyzerName, false, false, false
	mapping := bleve.NewIndexMapping()
	mapping.ScoringModel, mapping.DefaultField, mapping.DefaultAnalyzer = "bm25", "text", en.AnalyzerName
	mapping.DefaultMapping.AddFieldMappingsAt("text", field)
	x, err := bleve.Open(filepath.Join(dir, "bleve"))
	if errors.Is(err, bleve.ErrorIndexPathDoesNotExist) {
		x, err = bleve.New(filepath.Join(dir, "bleve"), mapping)
	}
	if err != nil {
		return index{}, err
	}
	return index{
		add: func(docs []knowledge.Document) (err error) {
			for some := range slices.Chunk(docs, search.BlockSize) {
				batch := x.NewBatch()
				for _, d := range some {
					err = errors.Join(err, batch.Index(d.ID, map[string]any{"text": d.Text}))
				}
				err = errors.Join(err, x.Batch(batch))
			}
			return err
		},
		find: func(query string) (ids []string, err error) {
			req := bleve.NewSearchRequestOptions(bleve.NewMatchQuery(query), depth, 0, false)
			req.Fields = []string{"text"}
			result, err := x.Search(req)
			if err != nil {
				return nil, err
			}
			for _, h := range result.Hits {
				ids = append(ids, h.ID)
			}
			return ids, nil
		},
		close: x.Close,
	}, nil
}
