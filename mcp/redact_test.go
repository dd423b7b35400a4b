package mcp

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		`token=abc&page=2`:                           `token=[REDACTED]&page=2`,
		`failed: API_KEY: abc was refused`:           `failed: API_KEY: [REDACTED] was refused`,
		`Authorization: Bearer abc.def` + "\nok":     "Authorization: [REDACTED]\nok",
		`X-Api-Key:abc`:                              `X-Api-Key:[REDACTED]`,
		`password = "a b \" c", n = 1`:               `password = "[REDACTED]", n = 1`,
		`password=a\b,c d`:                           `password=[REDACTED] d`,
		`{'clientSecret': 'abc', 'n': 1}`:            `{'clientSecret': '[REDACTED]', 'n': 1}`,
		`{"secret": {"a": ["}", 1]}, "n": 1}`:        `{"secret": "[REDACTED]", "n": 1}`,
		`{"password":12,"n":1}`:                      `{"password":"[REDACTED]","n":1}`,
		`{"log":"token=abc\nnext"}`:                  `{"log":"token=[REDACTED]\nnext"}`,
		`{"body":"{\"token\":\"a\\\"b\",\"n\":1}"}`:  `{"body":"{\"token\":\"[REDACTED]\",\"n\":1}"}`,
		`'password' => 'abc'`:                        `'password' => '[REDACTED]'`,
		`{"max_tokens":5,"nextPageToken":"abc"}`:     "",
		`token := next(); if token == nil {}`:        "",
		"Enter your password:\nThen press the key.":  "",
		`{"note":"give a password:","other":"kept"}`: "",
	} {
		if want == "" {
			want = text
		}
		if got := newRedactor(nil).text(text); got != want {
			t.Errorf("%s\n got %s\nwant %s", text, got, want)
		}
	}
}

func TestRedactKeepsJSONAndHidesEverySecret(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var value func(depth int, word string) any
	value = func(depth int, word string) any {
		switch kind := random.IntN(5); {
		case depth == 0 || kind == 0:
			return []string{"", `"`, `\`, "}", "\n", "a: b", "'"}[random.IntN(7)] + word + []string{"", `"`, `\`, "]"}[random.IntN(4)]
		case kind == 1:
			return []any{value(depth-1, word), 7, nil}
		case kind == 2:
			text, _ := json.Marshal(value(depth-1, word))
			return string(text)
		}
		return map[string]any{"a": value(depth-1, word), "refresh_TOKEN": value(depth-1, "hunter2"), "z": value(depth-1, word)}
	}
	for range 3000 {
		text, _ := json.Marshal(map[string]any{"a": value(4, "plain"), "z": "last"})
		if got := newRedactor(nil).text(string(text)); strings.Contains(got, "hunter2") || !json.Valid([]byte(got)) || !strings.HasSuffix(got, `"last"}`) {
			t.Fatalf("%s\ngave %s", text, got)
		}
	}
}

func FuzzRedact(f *testing.F) {
	f.Add(`{"token":"a\"b","x":"password=\"y\" secret: [{"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if got := newRedactor(nil).text(text); got != text && !strings.Contains(got, redacted) {
			t.Errorf("%q became %q", text, got)
		}
	})
}

func FuzzNumericID(f *testing.F) {
	f.Add(`{"result":{"id":"1"},"id":"2"}`)
	f.Add(`{"id":"2","method":"ping"}`)
	f.Fuzz(func(t *testing.T, text string) {
		if got := numericID([]byte(text)); json.Valid([]byte(text)) && !json.Valid(got) {
			t.Errorf("%q became %q", text, got)
		}
	})
}
