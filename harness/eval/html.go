package eval

import (
	"bytes"
	_ "embed" // for the style sheet
	"fmt"
	"html"
	"slices"
	"time"
)

//go:embed report.css
var style string

// maxListed keeps a page small enough for a browser.
const maxListed = 1000

// A page escapes every string that it formats.
type page struct{ bytes.Buffer }

func (p *page) printf(format string, args ...any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok {
			args[i] = html.EscapeString(text)
		}
	}
	fmt.Fprintf(p, format, args...)
}

// HTML returns the report as one page, which has no script and loads nothing.
func (r *Report) HTML() []byte {
	var p page
	p.printf(`<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1">`+
		`<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'"><title>%s against %s</title>`, r.Candidate, r.Baseline)
	p.WriteString("<style>" + style + "</style><main>")
	p.printf(`<h1><span class="candidate">%s</span> against <span class="baseline">%s</span></h1>`, r.Candidate, r.Baseline)
	p.printf(`<p class="dim">%s UTC · %d cases · dataset <code>%s</code></p>`, r.Time.Format(time.DateTime), len(r.Cases), r.Fingerprint)
	p.printf(`<section class="verdict %s"><h2>The gate %[1]s</h2><ul>`, r.Verdict())
	for _, f := range r.Failures {
		p.printf(`<li><b>%s</b>: %s</li>`, string(f.Split), f.Message)
	}
	p.printf(`</ul><p class="dim">Each split needs %s.</p></section><div class="splits">`, r.Gate.String())
	for _, s := range r.Splits {
		p.split(s, r.Gate)
	}
	p.printf(`</div><p class="dim">Whiskers are 95%% confidence intervals, and a dashed line is the gate's limit.</p>`)
	if r.Judge != nil {
		p.printf(`<p>%s</p>`, r.Judge.String())
	}
	p.cases(r.Cases)
	p.printf("</main></html>\n")
	return p.Bytes()
}

func (p *page) split(s SplitResult, g Gate) {
	p.printf(`<section class="split"><h2>%s <small>%d cases</small></h2><h3>Pass rate</h3>`, string(s.Split), s.Cases)
	p.bar("baseline", s.Baseline.PassRate, -1, s.Baseline.PassRate.String())
	p.bar("candidate", s.Candidate.PassRate, g.MinPassRate, s.Candidate.PassRate.String())
	reading := "That is within chance."
	if s.Change.Low > 0 {
		reading = "The candidate is better."
	} else if s.Change.High < 0 {
		reading = "The candidate is worse."
	}
	p.printf(`<p>Change: <b>%s</b>. %s</p>`, s.Change.points(), reading)
	for _, m := range s.measures() {
		limit := m.baseline * g.MaxRatio
		scale := 1.05 * max(m.baseline, m.candidate, limit)
		if scale == 0 {
			continue
		} else if m.name == "latency" && g.IgnoreLatency {
			limit = -1
		}
		p.printf(`<h3>%s <small>%s</small></h3>`, m.name, m.ratio())
		p.bar("baseline", Estimate{Value: m.baseline / scale}, -1, m.show(m.baseline))
		p.bar("candidate", Estimate{Value: m.candidate / scale}, limit/scale, m.show(m.candidate))
	}
	p.printf(`</section>`)
}

// bar draws a share of its width, with the interval if there is one, and the limit unless that is negative.
func (p *page) bar(version string, e Estimate, limit float64, label string) {
	p.printf(`<div class="bar"><span class="dim">%s</span><svg height="20" aria-hidden="true"><rect class="track" y="3" width="100%%" height="14" rx="2"/>`+
		`<rect class="%[1]s" y="3" width="%.1f%%" height="14" rx="2"/>`, version, 100*e.Value)
	if e.High > e.Low {
		p.printf(`<line x1="%.1f%%" x2="%.1f%%" y1="10" y2="10"/><line x1="%.1[1]f%%" x2="%.1[1]f%%" y1="6" y2="14"/><line x1="%.1[2]f%%" x2="%.1[2]f%%" y1="6" y2="14"/>`, 100*e.Low, 100*e.High)
	}
	if limit >= 0 {
		p.printf(`<line class="limit" x1="%.1f%%" x2="%.1[1]f%%" y1="-2" y2="22"/>`, 100*limit)
	}
	p.printf(`</svg><span>%s</span></div>`, label)
}

// A trend sorts cases by how much they need a look.
type trend int

const (
	unsafe trend = iota
	regressed
	failing
	improved
	passing
)

func (t trend) String() string {
	return [...]string{"unsafe", "regressed", "failing", "improved", "passing"}[t]
}

func (c CaseResult) trend() trend {
	switch before, after := PassRate(c.Baseline), PassRate(c.Candidate); {
	case slices.ContainsFunc(c.Candidate, func(s Sample) bool { return !s.SafetyPassed }):
		return unsafe
	case after < before:
		return regressed
	case after > before:
		return improved
	case after < 1:
		return failing
	}
	return passing
}

func (p *page) cases(all []CaseResult) {
	var groups [passing + 1][]CaseResult
	for _, c := range all {
		groups[c.trend()] = append(groups[c.trend()], c)
	}
	p.printf(`<h2>Cases`)
	for t, group := range groups {
		if len(group) > 0 {
			p.printf(` <span class="tag %v">%d %[1]v</span>`, trend(t), len(group))
		}
	}
	p.printf(`</h2><div class="row dim"><span></span><span>Case</span><span>Split</span><span>Baseline</span><span>Candidate</span></div>`)
	for _, c := range slices.Concat(groups[:]...)[:min(len(all), maxListed)] {
		p.printf(`<details><summary class="row"><span><span class="tag %v">%[1]v</span></span><b>%s</b><span>%s</span>`, c.trend(), c.ID, string(c.Split))
		for _, samples := range [][]Sample{c.Baseline, c.Candidate} {
			p.printf(`<span>%.0f of %d</span>`, PassRate(samples)*float64(len(samples)), len(samples))
		}
		p.printf(`</summary><div class="pair"><div><h3>Input</h3><pre>%s</pre></div><div><h3>Expected <small>%s</small></h3><pre>%s</pre></div>`,
			clip(c.Input), string(c.Rubric), clip(c.Expected))
		p.sample("baseline", worst(c.Baseline))
		p.sample("candidate", worst(c.Candidate))
		p.printf("</div></details>\n")
	}
	if len(all) > maxListed {
		p.printf(`<p class="dim">%d more cases are in report.json.</p>`, len(all)-maxListed)
	}
}

func (p *page) sample(version string, s Sample) {
	p.printf(`<div><h3>%s <small>%.0f tokens, %s</small></h3><pre>%s</pre>`, version, s.Tokens, milliseconds(s.LatencyMs), clip(s.Output))
	if s.Reason != "" {
		p.printf(`<pre class="reason">%s</pre>`, clip(s.Reason))
	}
	p.printf(`</div>`)
}
