package predict

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"ortrun/internal/model/labels"
	"ortrun/internal/postprocess"
)

// Thresholds choose which answers are reported. The zero value of each field keeps
// the model's default.
type Thresholds struct {
	Conf      *float64            // a detection's confidence must exceed it
	ClassConf []labels.ClassShare // replaces Conf for these classes
	Classes   []string            // only these are reported; each is a list of names or ids

	IoU        *float64 // NMS drops a box that overlaps a better one by more
	Agnostic   *bool    // NMS works across classes
	MultiLabel bool     // a box may have several labels, as in validation

	// Thorough searches a picture at several scales, and returns every object whatever
	// MaxDet is. It is for hiding objects, where none may be missed.
	Thorough bool

	MaxDet int // the most objects in a picture
	Top    int // how many classes a classifier reports
}

// Set reads one setting as a user writes it: conf, iou, classes, agnostic-nms, max-det or top.
// Repeating classes, or the conf of a class, adds to the earlier ones.
func (t *Thresholds) Set(name, value string) (err error) {
	switch name {
	case "conf":
		err = t.setConf(value)
	case "iou":
		t.IoU, err = labels.ParseShare(value)
	case "classes":
		t.Classes = append(t.Classes, value)
	case "agnostic-nms":
		t.Agnostic, err = parseSwitch(value)
	case "max-det":
		t.MaxDet, err = parseCount(value)
	case "top":
		t.Top, err = parseCount(value)
	default:
		err = fmt.Errorf("there is no setting %q", name)
	}
	return err
}

func parseCount(s string) (int, error) {
	count, err := strconv.Atoi(strings.TrimSpace(s))
	if err != nil || count < 1 {
		return 0, fmt.Errorf("found %q, expected 1 or more", s)
	}
	return count, nil
}

func parseSwitch(s string) (*bool, error) {
	on, err := strconv.ParseBool(s)
	if err != nil {
		return nil, fmt.Errorf("found %q, expected true or false", s)
	}
	return &on, nil
}

// setConf reads "0.25,person=0.5".
func (t *Thresholds) setConf(value string) error {
	general, byClass, err := labels.ParseShares(value)
	t.Conf = cmp.Or(general, t.Conf)
	t.ClassConf = append(t.ClassConf, byClass...)
	return err
}

// Over returns opts with each setting that was given in place of its own. names
// are the model's classes. An error starts with the name of the setting.
func (t Thresholds) Over(opts postprocess.Options, names []string) (postprocess.Options, error) {
	override(&opts.Conf, t.Conf)
	override(&opts.IoU, t.IoU)
	override(&opts.Agnostic, t.Agnostic)
	opts.MultiLabel = opts.MultiLabel || t.MultiLabel
	opts.Top = cmp.Or(t.Top, opts.Top)
	opts.MaxDet = cmp.Or(t.MaxDet, opts.MaxDet)
	opts.MaxMerged = cmp.Or(t.MaxDet, opts.MaxMerged) // the default limit would cut a tiled picture short
	if t.Thorough || opts.Thorough {
		opts.Thorough, opts.MaxDet = true, postprocess.MaxCandidates
	}
	if t.Conf != nil || t.ClassConf != nil {
		opts.ClassConf = map[int]float64{}
	}
	for _, own := range t.ClassConf {
		class, err := labels.Find(names, own.Class)
		if err != nil {
			return opts, fmt.Errorf("conf: %w", err)
		}
		opts.ClassConf[class] = own.Value
	}
	if t.Classes != nil {
		classes, err := labels.FindAll(names, t.Classes)
		if err != nil {
			return opts, fmt.Errorf("classes: %w", err)
		}
		opts.Classes = classes
	}
	return opts, nil
}

func override[T any](setting, given *T) {
	if given != nil {
		*setting = *given
	}
}
