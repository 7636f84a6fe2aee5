// Package models is the catalogue: the models that ortrun knows by name.
package models

import _ "embed" // for the demo

const (
	// Default names the model that is used when none is given.
	Default = "yolox_nano"
	// Fallback takes the place of Default, which is on github.com, where that host cannot be reached.
	Fallback = "detr_resnet50"
	// Search names the model that embeds both pictures and words.
	Search = "siglip_base"
	// Finder names the detector that finds what words describe.
	Finder = "owlvit_base"
)

// Demo is the ONNX file of the entry named "demo". demo/train.py makes it.
//
//go:embed demo/demo.onnx
var Demo []byte

// Entry is a model of the catalogue, or a pair of them. A name keeps its file for ever.
type Entry struct {
	Name        string `json:"name"`
	Task        string `json:"task"`
	Description string `json:"description"`
	Licence     string `json:"license"` // an SPDX identifier, where there is one
	// URL is that of an ONNX file, or of a checkpoint's weights. On Hugging Face it names a commit.
	URL    string `json:"url,omitempty"`
	SHA256 string `json:"sha256,omitempty"`
	Size   int64  `json:"bytes"`
	// Pair, if it is set, names a detector and the model that runs on each of its boxes. The entry has no file.
	Pair []string `json:"pair,omitempty"`
	// Spec holds what the file does not say of itself, as a MODEL.ortrun.json would.
	Spec string `json:"-"`
}

// BuiltIn says whether the entry is the [Demo].
func (e Entry) BuiltIn() bool { return e.URL == "" && e.Pair == nil }

// Parts returns the entries whose files e needs.
func (e Entry) Parts() []Entry {
	if e.Pair == nil {
		return []Entry{e}
	}
	first, _ := Find(e.Pair[0])
	second, _ := Find(e.Pair[1])
	return []Entry{first, second}
}

// Find returns the entry of that name.
func Find(name string) (Entry, bool) {
	for _, entry := range Catalogue {
		if entry.Name == name {
			return entry, true
		}
	}
	return Entry{}, false
}
