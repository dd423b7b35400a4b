package resource

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tau/tau/internal/textfile"
)

// A Skill is a set of instructions in the Agent Skills format. The model sees its
// description, and gets its body only when that is asked for. It never runs code.
type Skill struct {
	Name, Description string
	Body              string
	// Path is the skill's file on the disk. With none, the model cannot read the
	// body by itself, so the system prompt holds it whole.
	Path string

	Version      string   // semantic; 1.0.0 if the file has none
	Dependencies []string // names of skills
	Tags         []string
	Tools        []string // those that it needs; it grants none
	Hidden       bool     // left out of the system prompt: disable-model-invocation
}

// Skill returns the skill called name.
func (s Set) Skill(name string) (Skill, bool) {
	if i := slices.IndexFunc(s.Skills, func(k Skill) bool { return k.Name == name }); i >= 0 {
		return s.Skills[i], true
	}
	return Skill{}, false
}

// Block returns the skill's body as a model gets it.
func (k Skill) Block() string {
	if k.Path == "" {
		return fmt.Sprintf("<skill name=\"%s\">\n%s\n</skill>", html.EscapeString(k.Name), k.Body)
	}
	return fmt.Sprintf("<skill name=\"%s\" location=\"%s\">\nPaths in this skill start at %s.\n\n%s\n</skill>",
		html.EscapeString(k.Name), html.EscapeString(k.Path), filepath.Dir(k.Path), k.Body)
}

func listSkills(skills []Skill) string {
	var b strings.Builder
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	for _, k := range skills {
		switch {
		case k.Hidden:
		case k.Path == "":
			fmt.Fprintf(&b, "- %s: %s\n%s\n", k.Name, escape(k.Description), k.Block())
		default:
			fmt.Fprintf(&b, "- %s (%s): %s\n", escape(k.Name), escape(k.Path), escape(k.Description))
		}
	}
	if b.Len() == 0 {
		return ""
	}
	return "<available_skills>\nWhen a task fits one of these skills, read its file first and follow it. Paths in a skill start at its folder.\n" +
		b.String() + "</available_skills>"
}

// maxSkillDepth bounds the search for SKILL.md below a skills folder.
const maxSkillDepth = 8

func (s *Set) addSkills(root place, filter Paths) {
	if root.isDir() {
		s.findSkills(root, filter, 0)
	} else {
		s.addSkill(root, filter, false)
	}
}

// findSkills takes a folder's SKILL.md, or else looks further down. Other
// Markdown files count only at the top, and only if they have a description.
func (s *Set) findSkills(dir place, filter Paths, depth int) {
	if depth > maxSkillDepth || !s.first(dir) {
		return
	}
	children, err := dir.children()
	s.warn(err)
	if i := slices.IndexFunc(children, isSkillFile); i >= 0 {
		s.addSkill(children[i], filter, false)
		return
	}
	for _, child := range children {
		if child.isDir() {
			s.findSkills(child, filter, depth+1)
		} else if depth == 0 && child.isMarkdown() {
			s.addSkill(child, filter, true)
		}
	}
}

func isSkillFile(p place) bool { return strings.EqualFold(path.Base(p.name), "SKILL.md") }

func (s *Set) addSkill(file place, filter Paths, optional bool) {
	if !filter.Allows(file.path()) || !s.first(file) {
		return
	}
	skill, err := readSkill(file)
	if other, clash := s.Skill(skill.Name); err == nil && clash {
		err = fmt.Errorf("%s: left out, because %s is called %q too: rename one", file.path(), cmp.Or(other.Path, "another skill"), skill.Name)
	}
	if err == nil {
		s.Skills = append(s.Skills, skill)
	} else if !optional || !errors.Is(err, errNoDescription) {
		s.warn(err)
	}
}

var (
	errNoDescription = errors.New(`a skill needs "description: what it is for" between --- lines at its top`)
	skillName        = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^[\pL\pN][\pL\pM\pN_.-]*$`) })
	semver           = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`^\d+(\.\d+){0,2}([-+][\w.+-]+)?$`) })
)

func readSkill(file place) (Skill, error) {
	text, err := file.read(maxSkill)
	if err != nil {
		return Skill{}, err
	}
	var head struct {
		Name, Description, Version string
		Dependencies, Tags, Tools  textfile.List
		Hidden                     bool `yaml:"disable-model-invocation"`
	}
	body, err := textfile.FrontMatter(file.path(), text, &head)
	if err != nil {
		return Skill{}, err
	}
	name := stem(file.path())
	if isSkillFile(file) {
		name = filepath.Base(filepath.Dir(file.path()))
	}
	k := Skill{
		Name: cmp.Or(strings.TrimSpace(head.Name), name), Description: strings.Join(strings.Fields(head.Description), " "), Body: body,
		Version: cmp.Or(head.Version, "1.0.0"), Dependencies: head.Dependencies, Tags: head.Tags, Tools: head.Tools, Hidden: head.Hidden,
	}
	if file.root != "" {
		k.Path = file.path()
	}
	switch {
	case k.Description == "":
		err = errNoDescription
	case k.Body == "":
		err = errors.New("the skill has no instructions below its front matter")
	case len(k.Name) > 64 || !skillName().MatchString(k.Name):
		err = fmt.Errorf("skill name %q must be 1 to 64 letters, digits, _ or -", k.Name)
	case head.Version != "" && !semver().MatchString(k.Version):
		err = fmt.Errorf("version %q must look like 1.2.0", k.Version)
	}
	if err != nil {
		return Skill{}, &textfile.Error{Path: file.path(), Err: err}
	}
	return k, nil
}

func stem(path string) string { return strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)) }
