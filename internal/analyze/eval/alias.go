package eval

import "ortrun/internal/dataset"

// Dataset is [dataset.Dataset], for callers that have not moved to that package yet.
type Dataset = dataset.Dataset

// Open is [dataset.Open].
func Open(name, split string) (*Dataset, error) { return dataset.Open(name, split) }
