package cores

import (
	"runtime"
	"slices"
	"testing"
)

func TestTheLimitIsLiftedUntilTheLastUserIsDone(t *testing.T) {
	t.Setenv("GOMAXPROCS", "")
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(3))
	usual = 0
	var got []int
	var first, second func()
	for _, step := range []func(){
		func() { All()() }, One, func() { first, second = All(), All() }, func() { first() }, func() { second() },
	} {
		step()
		got = append(got, runtime.GOMAXPROCS(0))
	}
	if !slices.Equal(got, []int{3, 1, 3, 3, 1}) {
		t.Errorf("got %v", got)
	}
}
