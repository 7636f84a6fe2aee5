package jsonread

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"

	"ortrun/internal/base/testenv"
)

func TestNonFiniteAsNull(t *testing.T) {
	values := [][2]string{
		{"NaN", "null"}, {"Infinity", "null"}, {"-Infinity", "null"}, {"-1e-3"}, {"Nan"}, {"-Inf"},
		{`"NaN"`}, {`"\", NaN"`}, {`"\\"`}, {`"` + strings.Repeat("x", 4090) + `"`},
	}
	testenv.Check(t, func(t *rapid.T) {
		var in, want []string
		for _, value := range rapid.SliceOf(rapid.SampledFrom(values)).Draw(t, "values") {
			if value[1] == "" {
				value[1] = value[0]
			}
			in = append(in, value[0])
			want = append(want, value[1])
		}
		var r io.Reader = strings.NewReader(strings.Join(in, ","))
		if rapid.Bool().Draw(t, "a byte at a time") {
			r = iotest.OneByteReader(r)
		}
		got, err := io.ReadAll(NonFiniteAsNull(r))
		if err != nil || string(got) != strings.Join(want, ",") {
			t.Fatalf("got %s, %v", got, err)
		}
	})
}
