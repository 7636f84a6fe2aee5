package score

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/usage"
	"ortrun/internal/model/family"
	"ortrun/internal/predict"
)

// readBaseline reads a baseline so that it can be compared with current, whose File is nil
// if it is predictions. A flag that describes a model applies to the baseline too, unless
// the baseline has a setting of its own. Each such flag gets a warning.
func readBaseline(ctx context.Context, opts predict.Options, current predict.Model) (predict.Model, []string, error) {
	m, err := opts.ReadModel(ctx)
	keys := givenKeys(opts.Overrides)
	if m.File == nil || current.File == nil || len(keys) == 0 {
		return m, nil, err
	}
	if m.Examples != nil {
		err := usage.Errorf("with --examples, --%s would apply to both models, and may suit only one", keys[0])
		return m, nil, hint.With(err, "put each model's settings in its MODEL.ortrun.json")
	}
	own, currentOwn := specWithout(m, keys...), specWithout(current, keys...)
	if sameSettings(own, currentOwn) && slices.EqualFunc(m.Files(), current.Files(), sameContent) {
		return m, nil, err // a copy, which must get the same score
	}
	isOtherFamily := own != nil && !sameFamily(own, current.Spec) && !sameFamily(own, currentOwn)

	var warnings []string
	for _, key := range keys {
		spec := own
		if spec == nil { // it cannot be read without some of the flags
			spec = specWithout(m, key)
		}
		reason := keepsOwn(spec, key, current.Spec, isOtherFamily)
		if reason == "" {
			continue
		}
		m.Overrides = without(m.Overrides, key)
		if key == "pixels" || !reflect.DeepEqual(settingOf(spec, key).Value, settingOf(current.Spec, key).Value) {
			warnings = append(warnings, fmt.Sprintf("--%s was not applied to the baseline, because %s", key, reason))
		}
	}
	m.Spec, err = family.Resolve(m.File, m.Overrides)
	return m, warnings, err
}

// keepsOwn says why a baseline keeps a setting although a flag gives it, or "" if it does not.
// spec is the baseline's without that flag, and may be nil.
func keepsOwn(spec *family.Spec, key string, current *family.Spec, isOtherFamily bool) (reason string) {
	if spec == nil {
		return ""
	}
	switch setting := settingOf(spec, key); {
	case isStated(setting):
		return "it has its own, from " + describeOrigin(setting.Origin)
	case key == "labels":
		if spec.Head.Classes != current.Head.Classes {
			return "it has another number of classes"
		}
	case isOtherFamily && spec.IsKnown("scale"):
		// The wrong pixels would ruin the baseline, and any model would then pass.
		return "it is of another family, " + spec.Family
	}
	return ""
}

// specWithout reads a model without some of its flags. It returns nil if its outputs cannot be read so.
func specWithout(m predict.Model, keys ...string) *family.Spec {
	spec, _ := family.Resolve(m.File, without(m.Overrides, keys...)) // it has a Spec even if some settings are unknown
	return spec
}

// settingOf returns the zero Setting for a key that does not matter to the model.
func settingOf(spec *family.Spec, key string) family.Setting {
	if key == "pixels" { // a model that states its scaling has a recipe of its own
		key = "scale"
	}
	for _, s := range spec.Settings() {
		if s.Key == key {
			return s
		}
	}
	return family.Setting{}
}

func sameFamily(a, b *family.Spec) bool { return a != nil && b != nil && a.Family == b.Family }

func sameSettings(a, b *family.Spec) bool {
	if a == nil || b == nil {
		return false
	}
	return slices.EqualFunc(a.Settings(), b.Settings(), func(a, b family.Setting) bool {
		return a.Key == b.Key && reflect.DeepEqual(a.Value, b.Value)
	})
}

// sameContent is false if either file cannot be read.
func sameContent(nameA, nameB string) bool {
	var files [2]*bufio.Reader
	for i, name := range []string{nameA, nameB} {
		file, err := os.Open(name)
		if err != nil {
			return false
		}
		defer file.Close()
		files[i] = bufio.NewReaderSize(file, 1<<16)
	}
	for {
		a, errA := files[0].Peek(1 << 16)
		b, errB := files[1].Peek(1 << 16)
		if !bytes.Equal(a, b) || errA != nil || errB != nil {
			return bytes.Equal(a, b) && errA == io.EOF && errB == io.EOF
		}
		_, _ = files[0].Discard(len(a)) // both are in the buffers
		_, _ = files[1].Discard(len(b))
	}
}

// givenKeys lists the settings that flags give, by their keys in MODEL.ortrun.json.
func givenKeys(flags family.Overrides) (keys []string) {
	for field, value := range reflect.ValueOf(flags).Fields() {
		if key := keyOf(field); key != "" && key != "-" && !value.IsZero() {
			keys = append(keys, key)
		}
	}
	return keys
}

func without(flags family.Overrides, keys ...string) family.Overrides {
	for field, value := range reflect.ValueOf(&flags).Elem().Fields() {
		if slices.Contains(keys, keyOf(field)) {
			value.SetZero()
		}
	}
	return flags
}

func keyOf(field reflect.StructField) string {
	key, _, _ := strings.Cut(field.Tag.Get("json"), ",")
	return key
}
