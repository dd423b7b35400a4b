//go:build unix

package main

import (
	"context"
	"fmt"
	"log"

	"github.com/cloudwego/eino/compose"

	"github.com/tau/tau/harness/graph"
)

type state struct {
	Topic string
	Count int
}

// graphSteps runs chains of nodes that each add one, with no checkpoint store.
// The cost of starting a run is spread over its steps.
func graphSteps() {
	fmt.Println("| Nodes in a chain | tau, CPU a step | eino, the faster of its two modes | Ratio |\n|---|---|---|---|")
	for _, nodes := range []int{5, 50} {
		runs := []func() int{tauChain(nodes), einoChain(nodes, compose.AnyPredecessor), einoChain(nodes, compose.AllPredecessor)}
		samples := make([][]float64, len(runs))
		const steps = 50_000
		for range 5 {
			for i, run := range runs {
				began := cpu()
				for range steps / nodes {
					if got := run(); got != nodes {
						log.Fatalf("a chain of %d nodes counted to %d", nodes, got)
					}
				}
				samples[i] = append(samples[i], float64(cpu()-began)/steps)
			}
		}
		tau, eino := median(samples[0]), min(median(samples[1]), median(samples[2]))
		fmt.Printf("| %d | %.0f ns | %.0f ns | %.2f |\n", nodes, tau, eino, tau/eino)
	}
	fmt.Println()
}

func tauChain(nodes int) func() int {
	c := graph.Config[state]{Start: "0", Nodes: map[string]graph.Node[state]{}}
	for i := range nodes {
		c.Nodes[fmt.Sprint(i)] = func(_ context.Context, s *state) error { s.Count++; return nil }
		if i > 0 {
			c.Edges = append(c.Edges, graph.Edge[state]{From: fmt.Sprint(i - 1), To: fmt.Sprint(i)})
		}
	}
	g := must(graph.New(c))
	return func() int { return must(g.Run(context.Background(), "", state{Topic: "weather"})).State.Count }
}

func einoChain(nodes int, mode compose.NodeTriggerMode) func() int {
	g, last := compose.NewGraph[state, state](), compose.START
	for i := range nodes {
		name := fmt.Sprint(i)
		check(g.AddLambdaNode(name, compose.InvokableLambda(func(_ context.Context, s state) (state, error) { s.Count++; return s, nil })))
		check(g.AddEdge(last, name))
		last = name
	}
	check(g.AddEdge(last, compose.END))
	r := must(g.Compile(context.Background(), compose.WithNodeTriggerMode(mode)))
	return func() int { return must(r.Invoke(context.Background(), state{Topic: "weather"})).Count }
}
