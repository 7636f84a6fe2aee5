package result

// Task is the kind of answer that a model gives.
type Task string

// The tasks. Those that Ultralytics has too go by its names for them.
const (
	Detect    Task = "detect"
	Segment   Task = "segment"
	Pose      Task = "pose"
	OBB       Task = "obb"
	Classify  Task = "classify"
	Semantic  Task = "semantic"
	Depth     Task = "depth"
	Matte     Task = "matte"
	Image     Task = "image"
	Embed     Task = "embed"
	Text      Task = "text"
	Landmarks Task = "landmarks"
	Values    Task = "values"
)

// Tasks lists every task. A package that treats tasks differently has one table
// by task, and a test that holds the table against this list.
var Tasks = []Task{Detect, Segment, Pose, OBB, Classify, Semantic, Depth, Matte, Image, Embed, Text, Landmarks, Values}

// answerKeys gives the key of the record that holds each task's answer.
var answerKeys = map[Task]string{
	Detect:    "detections",
	Segment:   "detections",
	Pose:      "detections",
	OBB:       "detections",
	Classify:  "classes",
	Semantic:  "areas",
	Depth:     "map",
	Matte:     "map",
	Image:     "output",
	Embed:     "embedding",
	Text:      "text",
	Landmarks: "keypoints",
	Values:    "values",
}

// Key returns the key of the JSON record that holds the task's answer, or "" for
// an unknown task. Records with the same key can be compared.
func (t Task) Key() string { return answerKeys[t] }

// HasBoxes says whether the task's answer is a list of detections.
func (t Task) HasBoxes() bool { return t.Key() == "detections" }

// Kind returns the record's Task or, if that is not set, the task that its
// content shows. It returns "" for an error record. Content cannot tell a matte
// from a depth map, nor which kind of detector found nothing: those count as
// Depth and Detect.
func (r *Record) Kind() Task {
	switch {
	case r.Task != "":
		return r.Task
	case len(r.Detections) > 0:
		return r.Detections[0].task()
	case r.Detections != nil:
		return Detect
	case r.Classes != nil:
		return Classify
	case r.Areas != nil:
		return Semantic
	case r.Map != nil:
		return Depth
	case r.Output != nil:
		return Image
	case r.Embedding != nil:
		return Embed
	case r.Text != nil:
		return Text
	case r.Keypoints != nil:
		return Landmarks
	case r.Values != nil:
		return Values
	}
	return ""
}

func (d *Detection) task() Task {
	switch {
	case d.Corners != nil:
		return OBB
	case d.Mask != nil:
		return Segment
	case len(d.Keypoints) > 0:
		return Pose
	}
	return Detect
}
