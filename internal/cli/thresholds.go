package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"ortrun/internal/model/family"
	"ortrun/internal/model/labels"
	"ortrun/internal/postprocess"
)

// thresholdFlags choose which of a model's answers are reported.
type thresholdFlags struct {
	opts    postprocess.Options
	byName  [][2]string // a class, and its --conf
	classes []string
}

func (f *thresholdFlags) add(flags *pflag.FlagSet) {
	f.opts = postprocess.Defaults()
	flags.Func("conf", "report what scores above this `threshold`; 0.25,person=0.5 sets one for a class (default 0.25)", f.setConf)
	flags.Func("iou", "drop a box that overlaps a better one by more than this `share` (default 0.7)", func(s string) (err error) {
		f.opts.IoU, err = parseShare(s)
		return err
	})
	flags.StringArrayVar(&f.classes, "classes", nil, "report only these `classes`, by name or id: person,2")
	flags.BoolVar(&f.opts.Agnostic, "agnostic-nms", false, "let a box drop those of other classes too")
	flags.IntVar(&f.opts.MaxDet, "max-det", f.opts.MaxDet, "report at most `n` objects in an image")
	flags.IntVar(&f.opts.Top, "top", f.opts.Top, "report a classifier's best `n` classes")
}

func parseShare(s string) (float64, error) {
	share, err := strconv.ParseFloat(strings.TrimSpace(s), 64)
	if err != nil || !(share >= 0 && share <= 1) {
		return 0, fmt.Errorf("found %q, expected a number from 0 to 1, such as 0.5", s)
	}
	return share, nil
}

// setConf reads "0.25,person=0.5". A name may hold commas, so it runs up to its "=".
func (f *thresholdFlags) setConf(value string) (err error) {
	name, general := "", false
	for piece := range strings.SplitSeq(value, ",") {
		_, notNumber := strconv.ParseFloat(strings.TrimSpace(piece), 64)
		switch at := strings.LastIndex(piece, "="); {
		case at >= 0:
			f.byName, name = append(f.byName, [2]string{name + piece[:at], piece[at+1:]}), ""
			_, err = parseShare(piece[at+1:])
		case name != "" || notNumber != nil:
			name += piece + ","
		case general: // as in 0,5
			err = fmt.Errorf("found a second threshold in %q, expected a decimal point or CLASS=THRESHOLD", value)
		default:
			general = true
			f.opts.Conf, err = parseShare(piece)
		}
		if err != nil {
			return err
		}
	}
	if name != "" {
		_, err = parseShare(strings.TrimSuffix(name, ","))
	}
	return err
}

// check finds what is wrong whatever the model.
func (f *thresholdFlags) check() error {
	if f.opts.MaxDet < 1 {
		return usagef("--max-det is %d; expected 1 or more", f.opts.MaxDet)
	}
	if f.opts.Top < 1 {
		return usagef("--top is %d; expected 1 or more", f.opts.Top)
	}
	return nil
}

// options looks up the classes that the flags name.
func (f *thresholdFlags) options(spec *family.Spec) (postprocess.Options, error) {
	opts, names := f.opts, spec.Names()
	opts.ClassConf = map[int]float64{}
	for _, pair := range f.byName {
		class, err := labels.Find(names, strings.TrimSpace(pair[0]))
		if err != nil {
			return opts, usagef("--conf: %w", err)
		}
		opts.ClassConf[class], _ = parseShare(pair[1]) // setConf has checked it
	}
	for _, value := range f.classes {
		if class, err := labels.Find(names, value); err == nil { // one name, perhaps with commas
			opts.Classes = append(opts.Classes, class)
			continue
		}
		for name := range strings.SplitSeq(value, ",") {
			class, err := labels.Find(names, strings.TrimSpace(name))
			if err != nil {
				return opts, usagef("--classes: %w", err)
			}
			opts.Classes = append(opts.Classes, class)
		}
	}
	return opts, nil
}
