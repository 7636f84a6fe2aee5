package postprocess

import (
	"cmp"
	"maps"

	"ortrun/internal/result"
)

// Options are the user's thresholds.
type Options struct {
	Conf       float64         // a detection's confidence must exceed it
	ClassConf  map[int]float64 // replaces Conf for these classes
	Classes    []int           // if not empty, only these are reported
	IoU        float64         // a box that overlaps a better one by more is dropped
	Agnostic   bool            // suppress across classes
	MultiLabel bool            // let a Dense row yield every class that passes, as validation does
	MaxDet     int             // in one run, which may be of a tile
	MaxMerged  int             // in a picture's tiles together; 0 is no limit
	Thorough   bool            // no object may be missed, so MaxMerged is left to the caller
	ForReading bool            // a text detector's lines will be read, so it joins overlapping pieces and keeps weak lines
	Top        int             // how many classes a classifier reports

	unlowered *Options // what AtMost was called on
}

// Defaults returns the thresholds of Ultralytics' predict mode.
func Defaults() Options { return Options{Conf: 0.25, IoU: 0.7, MaxDet: 300, Top: 5} }

// Threshold returns the confidence that a detection of class must exceed.
func (o *Options) Threshold(class int) float64 {
	if conf, ok := o.ClassConf[class]; ok {
		return conf
	}
	return o.Conf
}

// Lowest returns the least threshold of any class.
func (o Options) Lowest() float64 {
	lowest := o.Conf
	for _, conf := range o.ClassConf {
		lowest = min(lowest, conf)
	}
	return lowest
}

// AtMost returns the options with no threshold above conf.
func (o Options) AtMost(conf float64) Options {
	o.unlowered = new(o)
	o.Conf, o.ClassConf = min(o.Conf, conf), maps.Clone(o.ClassConf)
	for class, own := range o.ClassConf {
		o.ClassConf[class] = min(own, conf)
	}
	return o
}

// Confident says whether a label passes the user's own threshold, however
// [Options.AtMost] has lowered it since.
func (o Options) Confident(l result.Label) bool {
	return float32(l.Confidence) > float32(cmp.Or(o.unlowered, &o).Threshold(l.Class))
}
