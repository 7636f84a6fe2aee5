package tracks

import (
	"cmp"
	"math"
	"slices"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
)

// The JSON of these types is a public contract (docs/video.md). Times are
// seconds from the start of the video, and lengths are pixels.

// Track is the summary of one object.
type Track struct {
	Source     string      `json:"source"`
	ID         int         `json:"track_id"`
	Name       string      `json:"name"`
	Class      int         `json:"class"`
	Sightings  int         `json:"sightings"`
	Votes      int         `json:"votes"` // the sightings that were of its class
	FirstFrame int         `json:"first_frame"`
	LastFrame  int         `json:"last_frame"`
	FirstTime  float64     `json:"first_time"`
	LastTime   float64     `json:"last_time"`
	PathLength float64     `json:"path_length"`
	Best       Best        `json:"best"`
	Lines      []Crossings `json:"lines"` // only those that it crossed
	Zones      []Visits    `json:"zones"` // only those that it entered
	CropFile   string      `json:"crop,omitzero"`

	crop *imageio.Image
}

// Best is the sighting that shows an object best.
type Best struct {
	result.Frame
	Confidence float64 `json:"confidence"`
	Box        struct {
		X1 float64 `json:"x1"`
		Y1 float64 `json:"y1"`
		X2 float64 `json:"x2"`
		Y2 float64 `json:"y2"`
	} `json:"box"`
}

// Crossings are the counts of a line, or of one class at a line.
type Crossings struct {
	Name      string `json:"name"`
	Crossings int    `json:"crossings"`
	Forward   int    `json:"forward"`
	Backward  int    `json:"backward"`
}

func (c *Crossings) add(other Crossings) {
	c.Crossings += other.Crossings
	c.Forward += other.Forward
	c.Backward += other.Backward
}

// oneCrossing is the count of a crossing in a direction, +1 or -1.
func oneCrossing(direction int) Crossings {
	return Crossings{Crossings: 1, Forward: max(direction, 0), Backward: max(-direction, 0)}
}

// Visits are the counts of a zone, or of one class in a zone.
type Visits struct {
	Name    string  `json:"name"`
	Entries int     `json:"entries"`
	Seconds float64 `json:"seconds_inside"` // summed over the objects
}

func (v *Visits) add(other Visits) {
	v.Entries += other.Entries
	v.Seconds = roundTime(v.Seconds + other.Seconds)
}

// LineCount is all that crossed a line.
type LineCount struct {
	Crossings
	Classes []Crossings `json:"classes"` // the commonest first
}

// ZoneCount is all that was in a zone.
type ZoneCount struct {
	Visits
	MaxInside int      `json:"max_inside"`
	Classes   []Visits `json:"classes"` // the commonest first
}

// Totals are the counts over all records.
type Totals struct {
	Frames int         `json:"frames"`
	Tracks int         `json:"track_count"`
	Lines  []LineCount `json:"lines"`
	Zones  []ZoneCount `json:"zones"`
}

func newTotals(opts Options) Totals {
	t := Totals{Lines: []LineCount{}, Zones: []ZoneCount{}}
	for _, line := range opts.Lines {
		t.Lines = append(t.Lines, LineCount{Crossings{Name: line.Name}, []Crossings{}})
	}
	for _, zone := range opts.Zones {
		t.Zones = append(t.Zones, ZoneCount{Visits: Visits{Name: zone.Name}, Classes: []Visits{}})
	}
	return t
}

func (l *LineCount) addToClass(name string, n Crossings) {
	at := slices.IndexFunc(l.Classes, func(c Crossings) bool { return c.Name == name })
	if at < 0 {
		at = len(l.Classes)
		l.Classes = append(l.Classes, Crossings{Name: name})
	}
	l.Classes[at].add(n)
	slices.SortFunc(l.Classes, func(a, b Crossings) int { return cmp.Or(b.Crossings-a.Crossings, cmp.Compare(a.Name, b.Name)) })
}

func (z *ZoneCount) addToClass(name string, n Visits) {
	at := slices.IndexFunc(z.Classes, func(v Visits) bool { return v.Name == name })
	if at < 0 {
		at = len(z.Classes)
		z.Classes = append(z.Classes, Visits{Name: name})
	}
	z.Classes[at].add(n)
	slices.SortFunc(z.Classes, func(a, b Visits) int { return cmp.Or(b.Entries-a.Entries, cmp.Compare(a.Name, b.Name)) })
}

// The kinds of [Event].
const (
	Start = "start" // an object is seen for the first time
	Cross = "cross"
	Enter = "enter"
	Leave = "leave"
	End   = "end" // its track is over
)

// Event is something that an object did. Its class is the vote up to then.
type Event struct {
	Kind   string `json:"event"`
	Source string `json:"source"`
	result.Frame
	TrackID   int      `json:"track_id"`
	Name      string   `json:"name"`
	Class     int      `json:"class"`
	Line      string   `json:"line,omitzero"`           // Cross
	Direction string   `json:"direction,omitzero"`      // Cross: "forward" or "backward"
	Zone      string   `json:"zone,omitzero"`           // Enter and Leave
	Seconds   *float64 `json:"seconds_inside,omitzero"` // Leave: of this visit
	Track     *Track   `json:"track,omitzero"`          // End
}

// roundTime rounds to microseconds, as the record does.
func roundTime(seconds float64) float64 { return math.Round(seconds*1e6) / 1e6 }
