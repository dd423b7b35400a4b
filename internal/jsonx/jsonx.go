// Package jsonx fixes the JSON options that all of tau shares.
//
// Keys match by exact case and may not repeat, so that two readers of one text
// agree. Bytes that are not UTF-8 become U+FFFD, so that no text is unwritable.
// Maps are written in key order, so that equal values give equal bytes.
// A time.Duration is a number of nanoseconds, as in encoding/json.
package jsonx

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	v1 "github.com/go-json-experiment/json/v1"
)

// Options is for callers that stream, and so cannot use Marshal or Unmarshal.
var Options = json.JoinOptions(jsontext.AllowInvalidUTF8(true), json.Deterministic(true), v1.FormatDurationAsNano(true))

// Marshal returns v as compact JSON.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, Options) }

// Unmarshal reads data into v.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, Options) }

// AppendString appends s as a JSON string.
func AppendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // it only reports the bytes that it replaced
	return dst
}
