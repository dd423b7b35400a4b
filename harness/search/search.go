// Package search is tau's one BM25, for memory, skills, knowledge and tools. It
// stems English, finds words inside unspaced Chinese, Japanese, Korean and Thai,
// and ignores case, width and accents.
//
// An [Index] lives in memory. A [Store] is persistent, and can fuse the ranks of
// BM25 with those of embeddings.
package search

// A Hit is a text that matches. Hits come best first, and among equals, newest first.
type Hit struct {
	Doc   int     // the text's number: 0 for the first that was added
	Score float64 // above 0
}

// An Index ranks texts in memory. The zero Index is empty.
// Searches may run side by side, but not beside Add.
type Index struct {
	corpus Corpus
	writer Writer
}

// NewIndex returns an index of texts.
func NewIndex(texts ...string) *Index {
	x := new(Index)
	for _, text := range texts {
		x.Add(text)
	}
	return x
}

// Add indexes one more text.
func (x *Index) Add(text string) {
	c := &x.corpus
	if c.Texts%BlockSize == 0 {
		c.Blocks = append(c.Blocks, Block{})
	}
	c.Length += x.writer.Add(c.Blocks[len(c.Blocks)-1], c.Texts%BlockSize, Entry{Text: text})
	c.Texts++
}

// Search returns the best texts that share a word with query, at most limit.
func (x *Index) Search(query string, limit int) []Hit {
	return x.corpus.rank(queryTerms(query), limit, nil)
}
