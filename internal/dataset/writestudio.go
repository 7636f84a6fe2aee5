package dataset

import (
	"encoding/xml"
	"fmt"
	"image"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// studioTool is one of the drawing tools of Label Studio's labelling interface.
type studioTool struct{ tag, name string }

var (
	rectangleTool = studioTool{"RectangleLabels", "box"}
	polygonTool   = studioTool{"PolygonLabels", "polygon"}
	keypointTool  = studioTool{"KeyPointLabels", "keypoint"}
)

// studioImage names both the picture in the interface and its address in a task.
const studioImage = "image"

type studioTask struct {
	Data        map[string]string  `json:"data"`
	Predictions []studioPrediction `json:"predictions"`
}

type studioPrediction struct {
	Model   string         `json:"model_version"`
	Score   float64        `json:"score"`
	Regions []studioRegion `json:"result"`
}

type studioRegion struct {
	ID     string         `json:"id"`
	Parent string         `json:"parentID,omitzero"`
	Type   string         `json:"type"`
	Tool   string         `json:"from_name"`
	Target string         `json:"to_name"`
	Width  int            `json:"original_width"`
	Height int            `json:"original_height"`
	Value  map[string]any `json:"value"` // coordinates are percentages of the picture
	Score  float64        `json:"score"`
}

// WriteLabelStudio writes the draft as Label Studio tasks, each with a prediction.
// address gives the URL from which Label Studio loads a file.
func (d *Draft) WriteLabelStudio(w io.Writer, address func(file string) string) error {
	out := jsonLines{w: w}
	out.open("[")
	for _, p := range d.Images {
		out.add(studioTask{map[string]string{studioImage: address(p.File)}, []studioPrediction{d.studioPrediction(&p)}})
	}
	out.write("\n]\n")
	return out.err
}

// studioPrediction has the mean confidence as its score, by which tasks can be sorted.
func (d *Draft) studioPrediction(p *DraftImage) studioPrediction {
	prediction := studioPrediction{Model: "ortrun", Regions: []studioRegion{}}
	size, keypointNames := p.Size(), d.keypointNames()
	region := func(id string, tool studioTool, label string, value map[string]any, score float64) studioRegion {
		kind := strings.ToLower(tool.tag)
		value[kind] = []string{label}
		return studioRegion{
			ID: id, Type: kind, Tool: tool.name, Target: studioImage,
			Width: size.X, Height: size.Y, Value: value, Score: result.RoundScore(score),
		}
	}
	for i, found := range p.Detections {
		id := "object" + strconv.Itoa(i)
		tool, value := studioShape(&found, size)
		prediction.Regions = append(prediction.Regions, region(id, tool, d.Names[found.Class], value, found.Confidence))
		prediction.Score += found.Confidence / float64(len(p.Detections))
		for k, keypoint := range found.Keypoints {
			if keypoint.Visible != Labelled {
				continue
			}
			const dotWidth = 0.5
			at := percent(keypoint.Point, size)
			value := map[string]any{"x": at.X, "y": at.Y, "width": dotWidth}
			dot := region(id+"-"+strconv.Itoa(k), keypointTool, keypointNames[k], value, found.Confidence)
			dot.Parent = id
			prediction.Regions = append(prediction.Regions, dot)
		}
	}
	prediction.Score = result.RoundScore(prediction.Score)
	return prediction
}

// studioShape returns the tool that draws a detection, and the shape as that tool holds it.
func studioShape(d *result.Detection, size image.Point) (studioTool, map[string]any) {
	polygon := polygonOf(d)
	if polygon == nil {
		box := d.Box.Clip(size)
		return rectangleTool, studioRectangle(geom.Point{X: box.X1, Y: box.Y1},
			geom.Point{X: box.Width(), Y: box.Height()}, 0, size)
	}
	if d.Corners != nil {
		value := rotatedRectangle(*d.Corners, size)
		if value != nil {
			return rectangleTool, value
		}
	}
	points := make([][2]float64, len(polygon))
	for i, p := range polygon {
		p = percent(p.Clip(size), size)
		points[i] = [2]float64{p.X, p.Y}
	}
	return polygonTool, map[string]any{"points": points, "closed": true}
}

// rotatedRectangle gives a box as a rectangle that is turned clockwise about its
// top-left corner. Any corner can be that one, so it takes the one with the least
// turn among those that Label Studio accepts: the corner must lie in the picture,
// and no side may be longer than the picture's. It returns nil if there is none.
func rotatedRectangle(corners geom.Quad, size image.Point) (value map[string]any) {
	if geom.SignedArea(corners[:]) < 0 {
		slices.Reverse(corners[:])
	}
	least := math.Inf(1)
	for i, origin := range corners {
		right, below := corners[(i+1)%4], corners[(i+3)%4]
		sides := geom.Point{X: math.Hypot(right.X-origin.X, right.Y-origin.Y), Y: math.Hypot(below.X-origin.X, below.Y-origin.Y)}
		degrees := math.Atan2(right.Y-origin.Y, right.X-origin.X) * 180 / math.Pi
		if origin == origin.Clip(size) && sides == sides.Clip(size) && math.Abs(degrees) < least {
			least = math.Abs(degrees)
			value = studioRectangle(origin, sides, math.Mod(result.RoundScore(degrees+360), 360), size)
		}
	}
	return value
}

func studioRectangle(origin, sides geom.Point, degrees float64, size image.Point) map[string]any {
	origin, sides = percent(origin, size), percent(sides, size)
	return map[string]any{"x": origin.X, "y": origin.Y, "width": sides.X, "height": sides.Y, "rotation": result.RoundScore(degrees)}
}

func percent(p geom.Point, size image.Point) geom.Point {
	return geom.Point{X: result.RoundScore(100 * p.X / float64(size.X)), Y: result.RoundScore(100 * p.Y / float64(size.Y))}
}

type studioControl struct {
	XMLName xml.Name
	Name    string        `xml:"name,attr"`
	Target  string        `xml:"toName,attr"`
	Labels  []studioLabel `xml:"Label"`
}

type studioLabel struct {
	Value string `xml:"value,attr"`
	// Index is a keypoint's place in the model's order, which Label Studio needs to export it.
	Index *int `xml:"model_index,attr"`
}

// WriteLabelStudioConfig writes the labelling interface that the tasks are made for.
func (d *Draft) WriteLabelStudioConfig(w io.Writer) error {
	var classes, keypoints []studioLabel
	listed := map[string]bool{"": true}
	for _, name := range d.Names {
		if !listed[name] {
			classes = append(classes, studioLabel{Value: name})
		}
		listed[name] = true
	}
	for i, name := range d.keypointNames() {
		keypoints = append(keypoints, studioLabel{name, &i})
	}

	var view struct {
		XMLName xml.Name `xml:"View"`
		Image   struct {
			Name  string `xml:"name,attr"`
			Value string `xml:"value,attr"`
			Zoom  bool   `xml:"zoom,attr"`
		}
		Controls []studioControl
	}
	view.Image.Name, view.Image.Value, view.Image.Zoom = studioImage, "$"+studioImage, true
	add := func(tool studioTool, labels []studioLabel) {
		view.Controls = append(view.Controls, studioControl{xml.Name{Local: tool.tag}, tool.name, studioImage, labels})
	}
	if d.Task != result.Segment {
		add(rectangleTool, classes)
	}
	if d.Task == result.Segment || d.needsPolygons() {
		add(polygonTool, classes)
	}
	if keypoints != nil {
		add(keypointTool, keypoints)
	}
	content, err := xml.MarshalIndent(view, "", "  ")
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(w, "%s\n", content)
	return err
}

// needsPolygons says whether a rotated box cannot be given as a rectangle.
func (d *Draft) needsPolygons() bool {
	for _, p := range d.Images {
		for _, found := range p.Detections {
			if found.Corners != nil && rotatedRectangle(*found.Corners, p.Size()) == nil {
				return true
			}
		}
	}
	return false
}
