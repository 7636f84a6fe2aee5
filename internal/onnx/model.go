// Package onnx reads, edits and writes ONNX files without ONNX Runtime.
//
// The structs hold the fields that ortrun looks at. Every other field of a file
// that [Load] read travels with the struct that it was found in, so that
// [Model.Marshal] loses nothing. [Open] is for looking only: it steps over the
// weights, and costs much the same for a model of any size.
package onnx

import (
	"iter"
	"os"
	"path/filepath"
	"slices"
)

// Model is a ModelProto.
type Model struct {
	Path string // the file that it came from, or "" if it was built in memory

	IRVersion       int
	Opsets          []Opset
	Producer        string
	ProducerVersion string
	Metadata        []Entry // in the file's order
	Graph           *Graph
	Functions       []*Function

	partial bool // read by Open
	rest    rest
}

// Opset is the version of one domain's operators. The standard domain is "".
type Opset struct {
	Domain  string
	Version int

	rest rest
}

// Entry is a key and its value.
type Entry struct {
	Key, Value string

	rest rest
}

// Function is an operator that the model defines for itself.
type Function struct {
	Name, Domain string
	Nodes        []*Node

	rest rest
}

// Graph is a GraphProto. Its nodes are in topological order.
type Graph struct {
	Name         string
	Nodes        []*Node
	Initializers []*Tensor
	Inputs       []*ValueInfo // old files list their initializers here too
	Outputs      []*ValueInfo
	ValueInfo    []*ValueInfo // the types of some intermediate values

	sparse []*sparseTensor
	rest   rest
}

// sparseTensor is a sparse initializer, whose name is that of its values.
type sparseTensor struct {
	values, indices *Tensor

	rest rest
}

// OnDisk says whether m came from [Open], and so stands for the file at its Path.
// Any other model is whole in memory, and may have been edited.
func (m *Model) OnDisk() bool { return m.partial }

// Meta returns the metadata under key.
func (m *Model) Meta(key string) (string, bool) { return lookup(m.Metadata, key) }

// SetMeta adds or replaces the metadata under key.
func (m *Model) SetMeta(key, value string) {
	for i := range slices.Backward(m.Metadata) {
		if m.Metadata[i].Key == key {
			m.Metadata[i].Value = value
			return
		}
	}
	m.Metadata = append(m.Metadata, Entry{Key: key, Value: value})
}

// lookup takes the last of equal keys, as ONNX Runtime does.
func lookup(entries []Entry, key string) (string, bool) {
	for _, entry := range slices.Backward(entries) {
		if entry.Key == key {
			return entry.Value, true
		}
	}
	return "", false
}

// Opset returns the version of the standard operators, or 0 if it uses none.
func (m *Model) Opset() int {
	for _, opset := range m.Opsets {
		if opset.Domain == "" || opset.Domain == "ai.onnx" {
			return opset.Version
		}
	}
	return 0
}

// Inputs returns the inputs that a run must feed: those without an initializer.
func (m *Model) Inputs() []*ValueInfo {
	given := make(map[string]bool, len(m.Graph.Initializers))
	for _, t := range m.Graph.Initializers {
		given[t.Name] = true
	}
	for _, s := range m.Graph.sparse {
		given[s.values.Name] = true
	}
	return slices.DeleteFunc(slices.Clone(m.Graph.Inputs), func(v *ValueInfo) bool { return given[v.Name] })
}

// Tensors yields every tensor stored in the model: initializers and attributes,
// those of subgraphs and functions too.
func (m *Model) Tensors() iter.Seq[*Tensor] {
	all := m.Graph.ownTensors()
	collect := func(n *Node) bool {
		for _, a := range n.Attributes {
			all = append(all, a.Tensors...)
			if a.Tensor != nil {
				all = append(all, a.Tensor)
			}
		}
		for _, g := range n.Subgraphs() {
			all = append(all, g.ownTensors()...)
		}
		return true
	}
	walk(m.Graph.Nodes, collect)
	for _, f := range m.Functions {
		walk(f.Nodes, collect)
	}
	return slices.Values(all)
}

// ExternalFiles returns the paths of the other files that hold m's weights, sorted.
func (m *Model) ExternalFiles() ([]string, error) {
	var paths []string
	for t := range m.Tensors() {
		path, err := t.ExternalFile()
		if err != nil {
			return nil, t.wrap(err)
		}
		if path != "" {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	// A model that was built from a file of weights has that file as its Path.
	own, _ := os.Stat(m.Path) // one that was built in memory has none
	return slices.DeleteFunc(slices.Compact(paths), func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && os.SameFile(info, own)
	}), nil
}

// ExternalDir returns the folder to which the locations of m's external tensors are relative.
func (m *Model) ExternalDir() string {
	for t := range m.Tensors() {
		if t.location == 1 && t.path != "" {
			return filepath.Dir(t.path)
		}
	}
	return filepath.Dir(m.Path)
}

func (g *Graph) ownTensors() []*Tensor {
	own := slices.Clone(g.Initializers)
	for _, s := range g.sparse {
		own = append(own, s.values, s.indices)
	}
	return own
}

// Walk yields every node of g, each followed by those of its subgraphs.
func (g *Graph) Walk() iter.Seq[*Node] {
	return func(yield func(*Node) bool) { walk(g.Nodes, yield) }
}

func walk(nodes []*Node, yield func(*Node) bool) bool {
	for _, n := range nodes {
		if !yield(n) {
			return false
		}
		for _, g := range n.Subgraphs() {
			if !walk(g.Nodes, yield) {
				return false
			}
		}
	}
	return true
}

// Producers maps the name of each value that g's own nodes compute to its node.
func (g *Graph) Producers() map[string]*Node {
	producers := make(map[string]*Node, len(g.Nodes))
	for _, n := range g.Nodes {
		for _, name := range n.Outputs {
			producers[name] = n
		}
	}
	delete(producers, "") // an optional output that is left out
	return producers
}

// Constants maps names to g's own initializers, and to the tensors of its
// Constant nodes.
func (g *Graph) Constants() map[string]*Tensor {
	constants := make(map[string]*Tensor, len(g.Initializers))
	for _, t := range g.Initializers {
		constants[t.Name] = t
	}
	for _, n := range g.Nodes {
		if n.Op == "Constant" && len(n.Outputs) == 1 && len(n.Attributes) == 1 {
			if t := n.Attributes[0].constant(); t != nil {
				constants[n.Outputs[0]] = t
			}
		}
	}
	return constants
}
