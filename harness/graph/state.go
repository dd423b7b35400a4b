package graph

import (
	"encoding"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
)

// A Reducer joins the changes that the branches of a fork make to one field.
// Make one with [Reduce], [Append] or [Sum].
type Reducer[S any] func(merged, soFar, before, branch *S)

// Reduce returns a reducer for the field that field points to. For each branch
// in order, join gets the field as merged so far, as it was before the fork, and
// as that branch left it.
func Reduce[S, F any](field func(*S) *F, join func(soFar, before, branch F) F) Reducer[S] {
	return func(merged, soFar, before, branch *S) {
		*field(merged) = join(*field(soFar), *field(before), *field(branch))
	}
}

// Append returns a reducer that keeps what each branch added to a list: all that
// follows the items that it left as they were.
func Append[S, T any](field func(*S) *[]T) Reducer[S] {
	return Reduce(field, func(soFar, before, branch []T) []T {
		same := 0
		for same < min(len(before), len(branch)) && reflect.DeepEqual(before[same], branch[same]) {
			same++
		}
		return append(slices.Clip(soFar), branch[same:]...)
	})
}

// Sum returns a reducer that keeps what each branch added to a number.
func Sum[S any, N ~int | ~int64 | ~float64](field func(*S) *N) Reducer[S] {
	return Reduce(field, func(soFar, before, branch N) N { return soFar + branch - before })
}

// overlay writes into merged the fields or keys in which branch differs from before.
func overlay(merged, before, branch reflect.Value) {
	if merged.Kind() == reflect.Struct {
		for i := range merged.NumField() {
			if f := merged.Field(i); f.CanSet() && !reflect.DeepEqual(before.Field(i).Interface(), branch.Field(i).Interface()) {
				f.Set(branch.Field(i))
			}
		}
		return
	}
	if merged.IsNil() {
		merged.Set(reflect.MakeMap(merged.Type()))
	}
	for _, key := range slices.Concat(before.MapKeys(), branch.MapKeys()) {
		was, is := before.MapIndex(key), branch.MapIndex(key)
		if !was.IsValid() || !is.IsValid() || !reflect.DeepEqual(was.Interface(), is.Interface()) {
			merged.SetMapIndex(key, is) // deletes, if the branch did
		}
	}
}

// checkState refuses a type of which JSON would lose a part.
func checkState(t reflect.Type) error {
	if t.Kind() != reflect.Struct && t.Kind() != reflect.Map {
		return fmt.Errorf("the state must be a struct or a map, not %v", t)
	}
	return checkType(t, "the state", map[reflect.Type]bool{})
}

func checkType(t reflect.Type, path string, seen map[reflect.Type]bool) error {
	p := reflect.PointerTo(t)
	if seen[t] || p.Implements(reflect.TypeFor[json.Marshaler]()) || p.Implements(reflect.TypeFor[encoding.TextMarshaler]()) ||
		p.Implements(reflect.TypeFor[jsonv2.MarshalerTo]()) {
		return nil
	}
	seen[t] = true
	switch t.Kind() {
	case reflect.Chan, reflect.Func, reflect.Complex64, reflect.Complex128, reflect.UnsafePointer:
		return fmt.Errorf("%s is a %v, which cannot be saved", path, t)
	case reflect.Interface:
		if t.NumMethod() > 0 {
			return fmt.Errorf("%s is the interface %v, which cannot be read back: keep a concrete value, such as a string", path, t)
		}
	case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
		return checkType(t.Elem(), path, seen)
	case reflect.Struct:
		for f := range t.Fields() {
			if !f.IsExported() || f.Tag.Get("json") == "-" {
				return fmt.Errorf("the field %s of %s would not be saved: export it to JSON, or keep it outside the state", f.Name, path)
			}
			if err := checkType(f.Type, f.Name, seen); err != nil {
				return err
			}
		}
	}
	return nil
}
