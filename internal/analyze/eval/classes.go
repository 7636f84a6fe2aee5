package eval

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/result"
)

// classMap pairs a model's classes with a dataset's: by name, and by number only
// where one side has no names.
type classMap struct {
	list     []class // the dataset's, with the model's names where it has none
	named    []bool
	byName   map[string]int // as written, and folded
	byNumber map[int]int
	ordered  bool // the names differ throughout, and the order is trusted
	known    map[result.Label]int

	complete bool           // used is all that the model has
	used     []bool         // the classes that the model has, as far as is known
	unknown  map[string]int // predictions, by the name of a class that the dataset lacks
}

const noClass = -1

func newClassMap(d *Dataset, labels []string) (*classMap, error) {
	m := &classMap{
		list: slices.Clone(d.classes), complete: len(labels) > 0, used: make([]bool, len(d.classes)),
		byName: map[string]int{}, byNumber: map[int]int{}, known: map[result.Label]int{}, unknown: map[string]int{},
	}
	// The last of equal names wins, as Roboflow puts an unused category first
	// that may be named like a real one.
	for i, c := range d.classes {
		m.byName[fold(c.name)], m.byNumber[c.number] = i, i
		m.named = append(m.named, isName(c.name))
		m.list[i].name = cmp.Or(c.name, strconv.Itoa(c.number))
	}
	for i, c := range d.classes {
		m.byName[c.name] = i
	}
	delete(m.byName, "")
	if len(labels) == 0 || len(d.classes) == 0 || m.learn(labels) {
		return m, nil
	}
	// ImageNet's folders are named by synset, in the order of the classes.
	m.ordered = d.classifies() && len(labels) == len(d.classes)
	if m.ordered && m.learn(labels) {
		return m, nil
	}
	return nil, m.mismatch(labels)
}

// learn says whether any of a model's labels is a class of the dataset.
func (m *classMap) learn(labels []string) bool {
	clear(m.known)
	for number, name := range labels {
		m.lookUp(result.Label{Name: name, Class: number})
	}
	return slices.Contains(m.used, true)
}

// predicted is lookUp for a prediction, which it counts if its class is unknown.
func (m *classMap) predicted(l result.Label) (class int, ok bool) {
	class = m.lookUp(l)
	if class == noClass {
		m.unknown[l.Name]++
	}
	return class, class != noClass
}

func (m *classMap) lookUp(l result.Label) int {
	l.Confidence = 0
	class, ok := m.known[l]
	if !ok {
		class = m.search(l)
		m.known[l] = class
		if class != noClass {
			m.used[class] = true
			if !m.named[class] && l.Name != "" {
				m.list[class].name = l.Name
			}
		}
	}
	return class
}

func (m *classMap) search(l result.Label) int {
	numbered, hasNumber := m.byNumber[l.Class]
	if hasNumber && m.list[numbered].name == l.Name {
		return numbered
	}
	for _, name := range []string{l.Name, fold(l.Name)} {
		if class, ok := m.byName[name]; ok {
			return class
		}
	}
	if hasNumber && (m.ordered || !m.named[numbered] || !isName(l.Name)) {
		return numbered
	}
	return noClass
}

// isName is false for the number that stands in for a missing name.
func isName(name string) bool {
	_, err := strconv.Atoi(name)
	return err != nil && name != ""
}

func (m *classMap) mismatch(predicted []string) error {
	var annotated []string
	for _, c := range m.list {
		annotated = append(annotated, c.describe())
	}
	return hint.With(fmt.Errorf("no predicted class is annotated: the predictions have %s, and the annotations %s", some(predicted), some(annotated)),
		"classes pair by name, or in COCO results by category_id; --labels gives a model the annotations' names")
}

func (c class) describe() string {
	if c.number < 0 {
		return fmt.Sprintf("%s (id %d)", c.name, c.id)
	}
	return c.name
}

// some lists the first few of names.
func some(names []string) string {
	const few = 5
	if len(names) > few {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
	}
	return strings.Join(names, ", ")
}
