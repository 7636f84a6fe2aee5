package labels

import (
	"cmp"
	"strconv"

	"go.yaml.in/yaml/v3"

	"ortrun/internal/base/hint"
)

// parseYAML takes the names from the document's nodes, so that 007 and no stay as typed.
func parseYAML(content string) ([]string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(content), &document); err != nil {
		return nil, err
	}
	var root *yaml.Node
	if len(document.Content) > 0 {
		root = document.Content[0]
	}
	nodes, err := children(cmp.Or(findNames(root), root))
	if err != nil {
		return nil, err
	}
	values := map[string]any{}
	for id, name := range nodes {
		values[id] = nil
		if name.Kind == yaml.ScalarNode {
			values[id] = name.Value
		}
	}
	names, err := FromValue(values)
	return names, hint.With(err, "a YAML file lists the classes under 'names:' or 'classes:'")
}

// findNames returns the list or map under one of [namesKeys], or nil. The one that is least
// deep wins. PaddleOCR's is under PostProcess, and PaddleClas's one level further down.
func findNames(root *yaml.Node) *yaml.Node {
	const deepest = 3
	level := []*yaml.Node{root}
	for range deepest {
		found := map[string]*yaml.Node{}
		var next []*yaml.Node
		for _, node := range level {
			for i := 0; node != nil && node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
				key, value := node.Content[i].Value, node.Content[i+1]
				next = append(next, value)
				if value.Kind != yaml.ScalarNode { // as in "classes: 80"
					found[key] = cmp.Or(found[key], value)
				}
			}
		}
		for _, key := range namesKeys {
			if found[key] != nil {
				return found[key]
			}
		}
		level = next
	}
	return nil
}

// children returns the nodes of a YAML map by key, or those of a list by position.
func children(node *yaml.Node) (map[string]yaml.Node, error) {
	nodes := map[string]yaml.Node{}
	switch {
	case node == nil:
	case node.Kind == yaml.AliasNode:
		return children(node.Alias)
	case node.Kind == yaml.MappingNode:
		return nodes, node.Decode(&nodes)
	case node.Kind == yaml.SequenceNode:
		for id, item := range node.Content {
			nodes[strconv.Itoa(id)] = *item
		}
	}
	return nodes, nil
}
