//go:build unix

package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/tau/tau/harness/knowledge"
)

// A text may have a query to which it is the answer.
type text struct{ kind, body, query string }

// The kinds of text.
const (
	prose = "prose" // a comment; its first sentence is taken out as the query
	code  = "code"  // a function without its doc comment, whose first sentence is the query
)

// A question has one right answer: the id of a document.
type question struct{ query, answer string }

// corpus returns n distinct chunks of Go's own source tree, and up to asked questions of each kind.
// No query names the function that it describes.
func corpus(n, asked int, proseOnly bool) ([]knowledge.Document, map[string][]question, error) {
	root, err := exec.Command("go", "env", "GOROOT").Output()
	if err != nil {
		return nil, nil, err
	}
	var texts []text
	seen, queries := map[string]bool{}, map[string]int{}
	err = filepath.WalkDir(filepath.Join(strings.TrimSpace(string(root)), "src")+"/", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" || strings.Contains(path, "testdata") {
			return err
		}
		for _, t := range textsOf(path) {
			for piece := range slices.Chunk([]rune(t.body), knowledge.MaxChunk) {
				if body := string(piece); len(body) >= 80 && !seen[body] && (t.kind == prose || !proseOnly) {
					texts, seen[body] = append(texts, text{t.kind, body, t.query}), true
					queries[t.kind+t.query]++ // a text of several pieces has no one answer
				}
			}
		}
		return nil
	})
	if err != nil {
		return nil, nil, err
	} else if len(texts) < n {
		return nil, nil, fmt.Errorf("the source tree has only %d chunks: lower -chunks", len(texts))
	}
	rand.New(rand.NewPCG(1, 2)).Shuffle(len(texts), func(i, j int) { texts[i], texts[j] = texts[j], texts[i] })
	docs, questions := make([]knowledge.Document, n), map[string][]question{}
	for i, t := range texts[:n] {
		docs[i] = knowledge.Document{ID: strconv.Itoa(i), Text: t.body}
		if len(strings.Fields(t.query)) >= 5 && queries[t.kind+t.query] == 1 && len(questions[t.kind]) < asked {
			questions[t.kind] = append(questions[t.kind], question{t.query, docs[i].ID})
		}
	}
	return docs, questions, nil
}

func textsOf(path string) (texts []text) {
	source, _ := os.ReadFile(path) // a file that cannot be read has no text
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, path, source, parser.ParseComments|parser.SkipObjectResolution)
	if err != nil {
		return nil
	}
	names := map[*ast.CommentGroup]string{}
	for _, decl := range file.Decls {
		if f, ok := decl.(*ast.FuncDecl); ok {
			query, _ := split(f.Doc, f.Name.Name)
			names[f.Doc] = f.Name.Name
			texts = append(texts, text{code, string(source[files.Position(f.Pos()).Offset:files.Position(f.End()).Offset]), query})
		}
	}
	for _, comment := range file.Comments {
		if query, rest := split(comment, names[comment]); rest != "" {
			texts = append(texts, text{prose, rest, query})
		} else if names[comment] == "" {
			texts = append(texts, text{prose, query, ""})
		}
	}
	return texts
}

// split returns a comment's first sentence, without name, and the rest.
func split(comment *ast.CommentGroup, name string) (first, rest string) {
	first, rest, _ = strings.Cut(strings.Join(strings.Fields(comment.Text()), " "), ". ")
	return strings.Join(slices.DeleteFunc(strings.Fields(first), func(word string) bool { return word == name }), " "), rest
}
