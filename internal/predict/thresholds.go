package predict

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"ortrun/internal/model/labels"
	"ortrun/internal/postprocess"
)

// Thresholds are the settings that choose which answers are reported, as a user
// writes them in flags or in a request. The zero value changes nothing.
type Thresholds struct {
	conf, iou   *float64
	maxDet, top *int
	agnostic    *bool
	classConf   []labels.ClassShare
	classes     []string
}

// Set reads one setting: conf, iou, classes, agnostic-nms, max-det or top.
// Repeating classes, or the conf of a class, adds to the earlier ones.
func (t *Thresholds) Set(name, value string) (err error) {
	switch name {
	case "conf":
		err = t.setConf(value)
	case "iou":
		t.iou, err = labels.ParseShare(value)
	case "classes":
		t.classes = append(t.classes, value)
	case "agnostic-nms":
		t.agnostic, err = parseSwitch(value)
	case "max-det":
		t.maxDet, err = parseCount(value)
	case "top":
		t.top, err = parseCount(value)
	default:
		err = fmt.Errorf("there is no setting %q", name)
	}
	return err
}

func parseCount(s string) (*int, error) {
	count, err := strconv.Atoi(strings.TrimSpace(s))
	if err != nil || count < 1 {
		return nil, fmt.Errorf("found %q, expected 1 or more", s)
	}
	return &count, nil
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
	t.conf = cmp.Or(general, t.conf)
	t.classConf = append(t.classConf, byClass...)
	return err
}

// Apply returns opts with each setting that was given in place of its own. names
// are the model's classes. An error starts with the name of the setting.
func (t *Thresholds) Apply(opts postprocess.Options, names []string) (postprocess.Options, error) {
	override(&opts.Conf, t.conf)
	override(&opts.IoU, t.iou)
	override(&opts.MaxDet, t.maxDet)
	override(&opts.Top, t.top)
	override(&opts.Agnostic, t.agnostic)
	if t.conf != nil || t.classConf != nil {
		opts.ClassConf = map[int]float64{}
	}
	for _, own := range t.classConf {
		class, err := labels.Find(names, own.Class)
		if err != nil {
			return opts, fmt.Errorf("conf: %w", err)
		}
		opts.ClassConf[class] = own.Value
	}
	if t.classes != nil {
		classes, err := labels.FindAll(names, t.classes)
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
