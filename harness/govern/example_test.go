package govern_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/tau/tau/harness/govern"
	"github.com/tau/tau/sqlstore"
)

func ExampleTable() {
	ctx := context.Background()
	db, err := sqlstore.Open(ctx, sqlstore.Memory)
	if err != nil {
		panic(err)
	}
	defer db.Close()

	const notes govern.Table[string] = "notes"
	store := db.Governed()
	fmt.Println(store.Update(ctx, func(tx govern.Tx) error { return notes.Put(tx, "a", "kept") }))
	fmt.Println(store.Update(ctx, func(tx govern.Tx) error { return errors.Join(notes.Put(tx, "b", "undone"), govern.ErrRefused) }))
	_ = store.View(ctx, func(tx govern.Tx) error {
		fmt.Println(notes.List(tx))
		return nil
	})
	// Output:
	// <nil>
	// refused
	// [kept] <nil>
}
