package optimize

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/model/family"
)

// storeSpec writes into the new model's metadata how it is to be fed and read.
// The shapes and the graph that were evidence of that have changed, and flags, the
// catalogue and the files beside the original do not follow the new file.
//
// It fails unless infer would then treat the new model as it treats the original.
func storeSpec(x *exact, old *family.Spec) error {
	m, settings := x.model, old.Overrides()
	if x.size { // these three are how Ultralytics learns to pad only to the stride
		settings.Stride = x.stride
		m.SetMeta("imgsz", fmt.Sprintf("[%d, %d]", old.Recipe.Size.Y, old.Recipe.Size.X))
		m.SetMeta("stride", strconv.Itoa(x.stride))
		if args, ok := m.Meta("args"); ok {
			m.SetMeta("args", strings.Replace(args, "'dynamic': False", "'dynamic': True", 1))
		}
	}
	spec, err := family.Store(m, settings)
	if err == nil && !slices.Equal(spec.Labels, old.Labels) {
		settings.Labels = old.Labels
		spec, err = family.Store(m, settings)
	}
	if err != nil {
		return fmt.Errorf("the rewritten model cannot be read as the original is: %v", err) //nolint:errorlint // its hint is about flags that cannot help
	}
	recipe := spec.Recipe
	if x.size {
		recipe.Stride = old.Recipe.Stride
	}
	spec.Head.Trial = old.Head.Trial // the stored family confirms the reading, which changes no answer
	switch {
	case !reflect.DeepEqual(recipe, old.Recipe):
		return errors.New("the rewritten model would not get the same preprocessing as the original")
	case spec.Task != old.Task || !spec.Head.Equal(&old.Head):
		return errors.New("the rewritten model's outputs would not be decoded as the original's are")
	}
	return nil
}
