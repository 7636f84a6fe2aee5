package optimize

import (
	"strings"
	"testing"
)

func TestItSaysWhenTheResultIsNoFaster(t *testing.T) {
	for _, c := range []struct {
		float, int8 float64
		note        string
	}{
		{1.4, 3, ""},
		{1.4, 1.41, "int8 is no faster than float"},
		{1.4, 0.9, "no faster than the original"},
		{1, 1.02, "no faster than the original"},
	} {
		r := &Report{Results: []*Result{{Speed: 1}, {Speed: c.float}, {Speed: c.int8}}}
		r.conclude(r.Results[2], "")
		if notes := strings.Join(r.Notes, ""); !strings.Contains(notes, c.note) || c.note == "" && notes != "" || r.Faster != (c.int8 > 1.1) {
			t.Errorf("%+v: faster %v, notes %q", c, r.Faster, notes)
		}
	}
}
