//go:build unix

// Agents measures many agents in one process, a graph step beside eino's, and
// task throughput beside bare DBOS.
//
//	go run ./agents [-postgres URL]
//
// The URL names an empty database that may be written to.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/tau/tau/agent"
	"github.com/tau/tau/harness/handoff"
	"github.com/tau/tau/llm/llmtest"
)

func main() {
	postgres := flag.String("postgres", "", "measure tasks on this database too")
	count := flag.Int("agents", 10_000, "how many agents run at once")
	flag.Parse()
	crowd(*count)
	graphSteps()
	throughput(*postgres)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

// cpu returns the user and system time of this process so far.
func cpu() time.Duration {
	var u syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &u))
	return time.Duration(u.Utime.Nano() + u.Stime.Nano())
}

func median(values []float64) float64 {
	slices.Sort(values)
	return values[len(values)/2]
}

// crowd holds count agents in the middle of a tool call, all at the same time.
func crowd(count int) {
	var arrived sync.WaitGroup
	release := make(chan struct{})
	type args struct {
		City string `json:"city"`
	}
	weather := agent.NewTool("weather", "Look up the weather.", func(_ context.Context, a args) (string, error) {
		arrived.Done()
		<-release
		return "Rain in " + a.City, nil
	})
	var before, during runtime.MemStats
	runtime.ReadMemStats(&before)
	began := cpu()
	jobs := make([]handoff.Job, count)
	for i := range jobs {
		model := llmtest.NewModel(llmtest.Call("weather", args{"Oslo"}), llmtest.Say("Take a coat."))
		jobs[i] = handoff.Job{Child: handoff.Child{Agent: agent.Config{Model: model, Tools: []agent.Tool{weather}}}, Task: fmt.Sprint("Question ", i)}
	}
	arrived.Add(count)
	go func() {
		arrived.Wait()
		runtime.ReadMemStats(&during)
		close(release)
	}()
	for _, r := range handoff.All(context.Background(), count, jobs...) {
		check(r.Err)
	}
	fmt.Printf("| Agents at once | Memory taken from the system, each | CPU for two turns, each |\n|---|---|---|\n| %d | %.0f KB | %d µs |\n\n",
		count, float64(during.Sys-before.Sys)/1000/float64(count), (cpu()-began).Microseconds()/int64(count))
}
