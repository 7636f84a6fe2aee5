package predict

import (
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
	classConf   []classConf
	classes     []string
}

type classConf struct {
	class string // a name or an id
	conf  float64
}

// Set reads one setting: conf, iou, classes, agnostic-nms, max-det or top.
// Repeating classes, or the conf of a class, adds to the earlier ones.
func (t *Thresholds) Set(name, value string) (err error) {
	switch name {
	case "conf":
		err = t.setConf(value)
	case "iou":
		t.iou, err = parseShare(value)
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

func parseShare(s string) (*float64, error) {
	share, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
	if err != nil || !(share >= 0 && share <= 1) {
		return nil, fmt.Errorf("found %q, expected a number from 0 to 1, such as 0.5", s)
	}
	return &share, nil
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

// setConf reads "0.25,person=0.5". A name may hold commas, so it runs up to its "=".
func (t *Thresholds) setConf(value string) (err error) {
	name := "" // the pieces of a name so far
	hasGeneral := false
	for piece := range strings.SplitSeq(value, ",") {
		_, notNumber := strconv.ParseFloat(strings.TrimSpace(piece), 64)
		switch at := strings.LastIndex(piece, "="); {
		case at >= 0:
			conf, err := parseShare(piece[at+1:])
			if err != nil {
				return err
			}
			t.classConf = append(t.classConf, classConf{name + piece[:at], *conf})
			name = ""
		case name != "" || notNumber != nil:
			name += piece + ","
		case hasGeneral: // as in 0,5
			return fmt.Errorf("found a second threshold in %q, expected a decimal point or CLASS=THRESHOLD", value)
		default:
			hasGeneral = true
			t.conf, err = parseShare(piece)
			if err != nil {
				return err
			}
		}
	}
	if name != "" {
		_, err = parseShare(strings.TrimSuffix(name, ","))
	}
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
		class, err := labels.Find(names, own.class)
		if err != nil {
			return opts, fmt.Errorf("conf: %w", err)
		}
		opts.ClassConf[class] = own.conf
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
