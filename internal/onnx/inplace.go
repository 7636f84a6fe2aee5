package onnx

// LoadInPlace is [Load] for a graph that is to be edited and run.
func LoadInPlace(path string) (*Model, error) { return Load(path) }
