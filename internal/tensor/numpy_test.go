package tensor_test

import (
	"encoding/json"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"ortrun/internal/tensor"
	"ortrun/internal/tensor/npy"
)

// must is for steps that only set a test up.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func integers(list string) (values []int) {
	must(0, json.Unmarshal([]byte(list), &values))
	return values
}

// spell and parse are to and from the table's "DTYPE SHAPE VALUES".
func spell(t *tensor.Tensor) string {
	return strings.Join(append([]string{t.String()}, t.Values(t.Len())...), " ")
}

func parse(text string) *tensor.Tensor {
	words := strings.Fields(text)
	return must(tensor.Parse(must(tensor.ParseDType(words[0])), words[2:], integers(words[1])...))
}

// table holds the arrays that testdata/answers.tsv has named.
type table map[string]*tensor.Tensor

func (arrays table) terms(index string) []tensor.Term {
	return must(tensor.ParseIndex(index, func(term string) (*tensor.Tensor, error) {
		array, err := npy.ParseLiteral(term, 0)
		if named := arrays[term]; named != nil {
			return named, nil
		}
		return array.Tensor, err
	}))
}

var (
	ops = map[string]tensor.Op{
		"add": tensor.Add, "sub": tensor.Sub, "mul": tensor.Mul, "div": tensor.Div,
		"gt": tensor.Greater, "lt": tensor.Less, "eq": tensor.Equal,
	}
	reshapers = map[string]func(*tensor.Tensor, ...int) (*tensor.Tensor, error){
		"view": (*tensor.Tensor).View, "reshape": (*tensor.Tensor).Reshape, "permute": (*tensor.Tensor).Permute,
		"squeeze": (*tensor.Tensor).Squeeze, "broadcast": (*tensor.Tensor).Broadcast,
	}
	joiners = map[string]func(int, ...*tensor.Tensor) (*tensor.Tensor, error){"cat": tensor.Cat, "stack": tensor.Stack}
)

func (arrays table) pieces(verb string, args []string) ([]*tensor.Tensor, error) {
	number := func(i int) int { return must(strconv.Atoi(args[i])) }
	switch x := arrays[args[0]]; verb {
	case "split":
		return x.Split(number(1), number(2))
	case "chunk":
		return x.Chunk(number(1), number(2))
	case "sizes":
		return x.SplitSizes(number(1), integers(args[2])...)
	}
	result, err := arrays.one(verb, args)
	return []*tensor.Tensor{result}, err
}

func (arrays table) one(verb string, args []string) (*tensor.Tensor, error) {
	x := arrays[args[0]]
	switch verb {
	case "cast":
		return x.Cast(must(tensor.ParseDType(args[1]))), nil
	case "index":
		return x.Index(arrays.terms(args[1])...)
	case "set":
		x = x.Clone()
		return x, x.Set(must(x.Index(arrays.terms(args[2])...)), arrays.terms(args[1])...)
	case "weak":
		op, x := ops[args[0]], arrays[args[1]]
		number, err := op.Weak(must(tensor.Parse(0, args[2:])), x.DType())
		if err != nil {
			return nil, err
		}
		return op.Apply(x, number)
	}
	if reshape, ok := reshapers[verb]; ok {
		return reshape(must(x.Index(arrays.terms(args[1])...)), integers(args[2])...)
	}
	if join, ok := joiners[verb]; ok {
		var parts []*tensor.Tensor
		for _, name := range args[1:] {
			parts = append(parts, arrays[name])
		}
		return join(must(strconv.Atoi(args[0])), parts...)
	}
	return ops[verb].Apply(x, arrays[args[1]])
}

func TestNumPysAnswers(t *testing.T) {
	arrays, cases := table{}, 0
	for line := range strings.Lines(string(must(os.ReadFile("testdata/answers.tsv")))) {
		fields := strings.Split(strings.TrimSpace(line), "\t")
		verb, args, want := fields[0], fields[1:len(fields)-1], fields[len(fields)-1]
		if verb == "let" {
			arrays[args[0]] = parse(want)
			continue
		}
		cases++
		results, err := arrays.pieces(verb, args)
		if err != nil || want == "error" {
			if err == nil || want != "error" {
				t.Errorf("%s %v: got %v, %v; want %s", verb, args, results, err, want)
			}
			continue
		}
		var got, wanted []string
		for _, result := range results {
			got = append(got, spell(result))
		}
		for piece := range strings.SplitSeq(want, "; ") {
			wanted = append(wanted, spell(parse(piece)))
		}
		if !slices.Equal(got, wanted) {
			t.Errorf("%s %v:\n got %s\nwant %s", verb, args, got, wanted)
		}
	}
	if cases < 2000 {
		t.Errorf("the table has only %d cases", cases)
	}
}
