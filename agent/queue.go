package agent

import "github.com/tau/tau/llm"

// Steer queues m for the model to read as soon as the current reply and its
// tools are done. It reports whether the agent is busy; if not, m waits for the
// next prompt, and [Agent.Send] with no message delivers it.
func (a *Agent) Steer(m llm.Message) (busy bool) { return a.enqueue(&a.steering, m) }

// FollowUp is like [Agent.Steer], but m waits until the model has answered.
func (a *Agent) FollowUp(m llm.Message) (busy bool) { return a.enqueue(&a.followUp, m) }

func (a *Agent) enqueue(queue *[]llm.Message, m llm.Message) (busy bool) {
	defer a.bus.flush(false)
	a.mu.Lock()
	defer a.mu.Unlock()
	*queue = append(*queue, m)
	a.bus.add(a.queued())
	if a.work == nil {
		return false
	}
	a.work.asked = true
	return true
}

// Queued returns the text of the messages that wait.
func (a *Agent) Queued() QueueUpdate {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.queued()
}

// ClearQueues removes the messages that wait, and returns them.
func (a *Agent) ClearQueues() (steering, followUp []llm.Message) {
	defer a.bus.flush(false)
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.take(&a.steering, true), a.take(&a.followUp, true)
}

func (a *Agent) takeSteering() []llm.Message {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.take(&a.steering, a.config.SteerAll)
}

// takeNext returns the next prompt from the queues. It needs a.mu.
func (a *Agent) takeNext() []llm.Message {
	if len(a.steering) > 0 {
		return a.take(&a.steering, a.config.SteerAll)
	}
	return a.take(&a.followUp, a.config.FollowUpAll)
}

// take needs a.mu.
func (a *Agent) take(queue *[]llm.Message, all bool) []llm.Message {
	n := len(*queue)
	if n == 0 {
		return nil
	}
	if !all {
		n = 1
	}
	taken := (*queue)[:n:n]
	*queue = (*queue)[n:]
	a.bus.add(a.queued())
	return taken
}

// queued needs a.mu.
func (a *Agent) queued() QueueUpdate {
	texts := func(queue []llm.Message) []string {
		out := make([]string, len(queue))
		for i, m := range queue {
			out[i] = m.Text()
		}
		return out
	}
	return QueueUpdate{texts(a.steering), texts(a.followUp)}
}
