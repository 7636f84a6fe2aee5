package onnx

import (
	"encoding/binary"
	"fmt"
	"math"
)

// Node is one use of an operator. An optional input or output that is left out
// has the name "".
type Node struct {
	Op, Domain, Name string
	Inputs, Outputs  []string
	Attributes       []*Attribute

	rest rest
}

// AttributeType says which field of an [Attribute] holds its value.
type AttributeType int

// The attribute types, with ONNX's numbers.
const (
	AttrFloat AttributeType = iota + 1
	AttrInt
	AttrString
	AttrTensor
	AttrGraph
	AttrFloats
	AttrInts
	AttrStrings
	AttrTensors
	AttrGraphs
)

// Attribute is a named constant argument of a node.
type Attribute struct {
	Name string
	Type AttributeType

	Float   float32
	Int     int64
	String  string
	Tensor  *Tensor
	Graph   *Graph
	Floats  []float32
	Ints    []int64
	Strings []string
	Tensors []*Tensor
	Graphs  []*Graph

	reference string // in a function: the caller's attribute that gives the value
	rest      rest
}

// NewAttribute makes an attribute of the type that suits value, which is an int,
// int64, float32, float64, string, *Tensor or *Graph, or a slice of int, int64,
// float32 or string. It panics on any other.
func NewAttribute(name string, value any) *Attribute {
	a := &Attribute{Name: name}
	switch v := value.(type) {
	case int:
		a.Type, a.Int = AttrInt, int64(v)
	case int64:
		a.Type, a.Int = AttrInt, v
	case float32:
		a.Type, a.Float = AttrFloat, v
	case float64:
		a.Type, a.Float = AttrFloat, float32(v)
	case string:
		a.Type, a.String = AttrString, v
	case *Tensor:
		a.Type, a.Tensor = AttrTensor, v
	case *Graph:
		a.Type, a.Graph = AttrGraph, v
	case []int:
		a.Type = AttrInts
		for _, i := range v {
			a.Ints = append(a.Ints, int64(i))
		}
	case []int64:
		a.Type, a.Ints = AttrInts, v
	case []float32:
		a.Type, a.Floats = AttrFloats, v
	case []string:
		a.Type, a.Strings = AttrStrings, v
	default:
		panic(fmt.Sprintf("onnx: no attribute holds a %T", value))
	}
	return a
}

// Attr returns the attribute of that name, or nil.
func (n *Node) Attr(name string) *Attribute {
	for _, a := range n.Attributes {
		if a.Name == name {
			return a
		}
	}
	return nil
}

// SetAttr adds or replaces an attribute, as [NewAttribute] makes it, and returns n.
func (n *Node) SetAttr(name string, value any) *Node {
	if a := n.Attr(name); a != nil {
		*a = *NewAttribute(name, value)
	} else {
		n.Attributes = append(n.Attributes, NewAttribute(name, value))
	}
	return n
}

// Int returns an integer attribute, or fallback if n lacks it.
func (n *Node) Int(name string, fallback int64) int64 {
	if a := n.Attr(name); a != nil {
		return a.Int
	}
	return fallback
}

// Ints returns an attribute that is a list of integers, or nil if n lacks it.
func (n *Node) Ints(name string) []int64 {
	if a := n.Attr(name); a != nil {
		return a.Ints
	}
	return nil
}

// Subgraphs returns the graphs among n's attributes, such as the body of a Loop.
func (n *Node) Subgraphs() []*Graph {
	var graphs []*Graph
	for _, a := range n.Attributes {
		if a.Graph != nil {
			graphs = append(graphs, a.Graph)
		}
		graphs = append(graphs, a.Graphs...)
	}
	return graphs
}

// constant returns the numeric value that a gives a Constant node, or nil.
func (a *Attribute) constant() *Tensor {
	t := &Tensor{}
	ints, floats := a.Ints, a.Floats
	switch a.Type {
	case AttrInt:
		t.Elem, ints = Int64, []int64{a.Int}
	case AttrInts:
		t.Elem, t.Dims = Int64, []int{len(ints)}
	case AttrFloat:
		t.Elem, floats = Float32, []float32{a.Float}
	case AttrFloats:
		t.Elem, t.Dims = Float32, []int{len(floats)}
	default:
		return a.Tensor
	}
	for _, i := range ints {
		t.raw = binary.LittleEndian.AppendUint64(t.raw, uint64(i))
	}
	for _, f := range floats {
		t.raw = binary.LittleEndian.AppendUint32(t.raw, math.Float32bits(f))
	}
	return t
}
