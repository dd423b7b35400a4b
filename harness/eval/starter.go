package eval

import (
	_ "embed" // for the starter set

	"go.yaml.in/yaml/v3"
)

//go:embed starter.yaml
var starterTasks []byte

// Starter returns 20 small coding tasks, each with a check that the agent does
// not see. They need python3. They are public, so their holdout is no secret.
func Starter() *Dataset {
	var tasks []struct {
		ID, Input, Check string
		Files            map[string]string
	}
	if err := yaml.Unmarshal(starterTasks, &tasks); err != nil {
		panic(err)
	}
	d := &Dataset{}
	for i, t := range tasks {
		d.Cases = append(d.Cases, Case{
			ID: t.ID, Input: t.Input, Split: [...]Split{Eval, Holdout}[i%2], Tags: []string{"python"}, Files: t.Files,
			// Python would trust bytecode that it compiled in the second of an edit.
			Rubric: Command, Expected: new(Text("rm -rf __pycache__ && python3 -B check.py")),
			CheckFiles: map[string]string{"check.py": checkHead + t.Check},
		})
	}
	return d
}

const checkHead = `def raises(kind: type, f: object, *args: object) -> bool:
    try:
        f(*args)
    except kind:
        return True
    return False

`
