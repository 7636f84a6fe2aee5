package checkpoint

import (
	"fmt"
	"slices"
)

// backboneKeys say which of a model's layers another model reads, when it is that model's backbone.
const backboneKeys = "out_features out_indices stage_names apply_layernorm reshape_hidden_states"

// chosenStages returns the layers that a backbone gives to its model. The stem is the first of count.
func chosenStages(c *config, count int) []int {
	names := decode(c, "out_features", []string{}, "a list of names")
	chosen := chosenIndices(c, count)
	if c.has("out_indices") || len(names) == 0 {
		return chosen
	}
	all := []string{"stem"}
	for i := 1; i < count; i++ {
		all = append(all, fmt.Sprint("stage", i))
	}
	chosen = nil
	for _, name := range names {
		if !slices.Contains(all, name) {
			c.refuse("out_features", "the stem, and the stages up to "+all[count-1])
		}
		chosen = append(chosen, slices.Index(all, name))
	}
	return slices.Sorted(slices.Values(chosen))
}

func chosenIndices(c *config, count int) []int {
	c.ignore("stage_names")
	expected := fmt.Sprintf("a list of numbers from %d to %d", -count, count-1)
	indices := decode(c, "out_indices", []int{count - 1}, expected)
	if len(indices) == 0 || slices.Min(indices) < -count || slices.Max(indices) >= count {
		c.refuse("out_indices", expected)
	}
	for i := range indices {
		indices[i] = (indices[i] + count) % count
	}
	return slices.Sorted(slices.Values(indices))
}
