package family

import (
	"fmt"
	"slices"
	"strings"

	"ortrun/internal/model/labels"
	"ortrun/internal/model/layout"
	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
)

var (
	cocoLabels = labels.COCO()
	// vocLabels are the classes of Pascal VOC, with which DeepLab and FCN are published.
	vocLabels = strings.Fields(`background aeroplane bicycle bird boat bottle bus car cat chair cow
		diningtable dog horse motorbike person pottedplant sheep sofa train tvmonitor`)
)

// chooseLabels names the classes, and notes where names and model disagree.
func (r *resolver) chooseLabels() {
	h := &r.Head
	if !r.Task.HasBoxes() && r.Task != result.Classify && r.Task != result.Semantic {
		return // a recogniser has its alphabet, and the others have no classes
	}
	r.Labels = r.named()
	if lines, _ := r.file.Meta(layout.AlphabetKey); r.Labels == nil && h.HasRows() && len(strings.Fields(lines)) == h.Classes && h.Classes > 0 {
		r.Labels, r.origins["labels"] = strings.Fields(lines), fromMetadata // RapidAI's exports keep their class names there
	}
	if h.Independent && r.Task == result.Semantic {
		if h.Classes == 1 && r.Labels == nil {
			r.Labels = []string{"foreground"}
		}
		if len(r.Labels) <= h.Classes {
			r.Labels = append([]string{"background"}, r.Labels...)
		}
		h.Classes++
		return
	}

	names, classes := len(r.Labels), h.Classes
	byCategory := h.HasRows() && classes == len(labels.COCO91()) && (r.boxes == nil || !anyYOLO.holds(r))
	switch {
	case byCategory && (names == 0 || slices.Equal(r.Labels, cocoLabels)):
		r.Labels, r.origins["labels"] = labels.COCO91(), fromFamily
		r.notef("the model numbers its classes by COCO's 91 category ids, not as the usual 80: person is 1, and some ids are unused")
	case names == 0:
		r.Labels, r.origins["labels"] = r.usualLabels(), fromFamily
	case names == classes-h.FirstClass && names != classes: // the list leaves out the background
		r.Labels = append(make([]string, h.FirstClass), r.Labels...)
	case names == 2 && classes == 1 && h.Layout.Width(post.PartBackground) > 0: // the list starts with the background
		r.Labels = r.Labels[1:]
	case classes == 0 || names == classes:
	case names == classes+1 && strings.EqualFold(strings.Trim(r.Labels[0], "_"), "background"):
		r.Labels = r.Labels[1:]
	default:
		r.doubtLabels(names, classes)
	}
}

// doubtLabels deals with a list of another length than the classes, whose names may all be
// one place off. It is taken only if the user has stored it, or if its gaps show that it has ids.
func (r *resolver) doubtLabels(names, classes int) {
	origin := r.origins["labels"]
	isStored := origin.byUser && origin != fromFlag
	hasIDs := names < classes && slices.Contains(r.Labels, "")
	if isStored || hasIDs {
		r.notef("there are %d labels (%s) for the model's %d classes, so names may be wrong", names, origin.Source, classes)
		return
	}
	how := fmt.Sprintf(`give --labels one name for each class, or put the list in %s as "labels" to use it as it is`, r.sidecarName())
	if min(names, classes) == 80 && max(names, classes) >= 90 && max(names, classes) <= 92 {
		how = "COCO has 91 category ids with gaps for its 80 classes; " + how
	}
	r.ask(fmt.Sprintf("which of its %d classes the %d labels (%s) name", classes, names, origin.Source), how)
}

// usualLabels returns the names of the dataset that has as many classes as the model, or nil.
func (r *resolver) usualLabels() []string {
	switch h := &r.Head; {
	case h.HasRows() && h.Classes == len(cocoLabels):
		return slices.Clone(cocoLabels)
	case r.findsFaces():
		return []string{"face"}
	case h.Form == post.TextMap:
		return []string{"text"}
	case r.Task == result.Classify && h.Classes == 1000:
		return labels.ImageNet()
	case r.Task == result.Semantic && h.Classes == len(vocLabels) && !r.ultralytics():
		return slices.Clone(vocLabels)
	}
	return nil
}

// findsFaces says whether the model is a face detector's, and has not been given other keypoints than a face's five.
func (r *resolver) findsFaces() bool {
	h := &r.Head
	return r.family.faces && h.Classes == 1 && h.Extra == 5*h.KeypointSize
}
