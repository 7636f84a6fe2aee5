package tensor_test

import (
	"fmt"
	"log"

	"ortrun/internal/tensor"
)

// A picture is stored pixel by pixel, and most models want one plane for each
// channel. Permute only changes the strides. The one copy is made by Cast.
func Example() {
	pixels := []uint8{10, 20, 30, 11, 21, 31} // two pixels of red, green and blue
	picture, err := tensor.From(pixels, 1, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	planes, err := picture.Permute(2, 0, 1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(planes, "strides", planes.Strides(), "contiguous", planes.IsContiguous())

	values, err := tensor.Data[float32](planes.Cast(tensor.Float32))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(values)
	// Output:
	// uint8 [3,1,2] strides [1 6 3] contiguous false
	// [10 11 20 21 30 31]
}

// A slice is a view, so a write through it changes the original values.
func ExampleTensor_Index() {
	values := []int32{0, 1, 2, 3, 4, 5}
	x, err := tensor.From(values, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	// NumPy's x[-1, ::-2]
	view, err := x.Index(tensor.At(-1), tensor.Slice{Start: tensor.Omitted, Stop: tensor.Omitted, Step: -2})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(view.Values(2))

	zero, err := tensor.New(tensor.Int32)
	if err != nil {
		log.Fatal(err)
	}
	if err := view.CopyFrom(zero); err != nil {
		log.Fatal(err)
	}
	fmt.Println(values)
	// Output:
	// [5 3]
	// [0 1 2 0 4 0]
}

// Shapes are broadcast and dtypes are promoted as in NumPy.
func ExampleOp_Apply() {
	column, err := tensor.From([]uint8{10, 20}, 2, 1)
	if err != nil {
		log.Fatal(err)
	}
	row, err := tensor.From([]float32{0.5, 1, 2}, 3)
	if err != nil {
		log.Fatal(err)
	}
	table, err := tensor.Mul.Apply(column, row)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(table, table.Values(6))
	// Output: float32 [2,3] [5 10 20 10 20 40]
}

func ExampleTensor_ArgMax() {
	scores, err := tensor.From([]float32{0.1, 0.7, 0.2, 0.5, 0.3, 0.2}, 2, 3)
	if err != nil {
		log.Fatal(err)
	}
	classes, err := scores.ArgMax(-1)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(classes, classes.Values(2))
	// Output: int64 [2] [1 0]
}
