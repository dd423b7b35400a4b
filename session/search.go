package session

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/tau/tau/llm"
)

// Search reports whether each word occurs, in any case, somewhere in a session's
// name, prompts, answers and summaries. It returns the text around one of them.
func Search(ctx context.Context, store Store, id string, words []string) (excerpt string, found bool, err error) {
	_, records, err := store.Load(ctx, id)
	if err != nil {
		return "", false, err
	}
	fold := func(s string) string { return strings.ToLower(norm.NFC.String(s)) }
	missing := make([]string, len(words))
	for i, w := range words {
		missing[i] = fold(w)
	}
	for line, err := range records {
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return "", false, err
		}
		text := searchable(line)
		folded := fold(text)
		missing = slices.DeleteFunc(missing, func(word string) bool {
			at := strings.Index(folded, word)
			if at >= 0 && excerpt == "" {
				at = min(at, len(text)) // folding may have changed the length
				excerpt = strings.ToValidUTF8(text[max(0, at-30):min(len(text), at+len(word)+50)], "")
			}
			return at >= 0
		})
		if len(missing) == 0 {
			return excerpt, true, nil
		}
	}
	return "", false, nil
}

func searchable(line []byte) string {
	if typ, role := peek(line); typ == TypeMessage && role != llm.RoleUser && role != llm.RoleAssistant {
		return ""
	}
	switch e, _ := decode(line); {
	case e == nil:
		return ""
	case e.Type == TypeMessage:
		return e.Message.Text()
	default:
		return e.Name + e.Summary
	}
}
