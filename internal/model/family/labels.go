package family

import (
	"slices"
	"strings"

	"ortrun/internal/model/labels"
	post "ortrun/internal/postprocess"
	"ortrun/internal/result"
)

// chooseLabels names the classes, and notes where names and model disagree.
func (r *resolver) chooseLabels() {
	classes := r.Head.Classes
	r.Labels = r.named()
	if lines, _ := r.model.Meta("character"); r.Labels == nil && r.Head.HasRows() && len(strings.Fields(lines)) == classes && classes > 0 {
		r.Labels, r.origins["labels"] = strings.Fields(lines), fromMetadata // RapidAI's exports keep their class names there
	}
	byCategory := r.Head.HasRows() && r.family.finder != inTable && classes == len(labels.COCO91())
	switch names := len(r.Labels); {
	case byCategory && (names == 0 || slices.Equal(r.Labels, labels.COCO())):
		r.Labels, r.origins["labels"] = labels.COCO91(), fromFamily
		r.notef("the model numbers its classes by COCO's 91 category ids, not as the usual 80: person is 1, and some ids are unused")
	case names == 0 && classes == len(labels.COCO()) && r.Task != result.Classify:
		r.Labels, r.origins["labels"] = labels.COCO(), fromFamily
	case names == 0 && r.findsFaces():
		r.Labels, r.origins["labels"] = []string{"face"}, fromFamily
	case names > 0 && names == classes-r.Head.FirstClass && names != classes: // the list leaves out the background
		r.Labels = append(make([]string, r.Head.FirstClass), r.Labels...)
	case names == 2 && classes == 1 && r.Head.Layout.Width(post.PartBackground) > 0: // the list starts with the background
		r.Labels = r.Labels[1:]
	case names == 0 && classes == 1000 && r.Task == result.Classify:
		r.Labels, r.origins["labels"] = labels.ImageNet(), fromFamily
	case names == 0 || classes == 0 || names == classes:
	case min(names, classes) == 80 && max(names, classes) >= 90 && max(names, classes) <= 92:
		r.notef("there are %d labels for the model's %d classes: COCO has 91 category ids with gaps for its 80 classes, so most names will be wrong", names, classes)
	default:
		r.notef("there are %d labels (%s) for the model's %d classes, so names may be wrong", names, r.origins["labels"], classes)
	}
}

// findsFaces says whether the model is a face detector's, and has not been given other keypoints than a face's five.
func (r *resolver) findsFaces() bool {
	h := &r.Head
	return r.family.faces && h.Classes == 1 && h.Extra == 5*h.KeypointSize
}
