package labels

import (
	_ "embed"
	"strings"
)

// imageNet holds a WordNet name for each class of the ImageNet challenge of 2012
// (Russakovsky et al.), in the order and the spelling that torchvision uses.
//
//go:embed imagenet.txt
var imageNet string

// ImageNet returns the names of ImageNet's 1000 classes.
func ImageNet() []string { return strings.Split(strings.TrimSpace(imageNet), "\n") }
