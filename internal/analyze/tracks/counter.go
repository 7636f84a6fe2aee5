// Package tracks summarises the records of 'infer --track': a row for each
// track, the crossings of lines, and the visits to zones.
//
// Everything is streamed. A track is reported and forgotten when it ends, so
// memory depends on how many objects are in view, not on the length of the video.
package tracks

import (
	"maps"
	"slices"

	"ortrun/internal/media/imageio"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// Options say what to count.
type Options struct {
	Lines []Line
	Zones []Zone
	// Bottom places an object at the middle of its box's lower edge, where it
	// touches the ground in a view from the side, and not at the box's centre.
	Bottom bool
	// Margin is how far an object must go past a line, or out of a zone, for that
	// to count. It is a share of the object's own size.
	Margin float64
	// MaxGap is the number of records for which a track may be unseen and go on.
	MaxGap int
}

// Defaults returns the options of the command line. The gap is longer than the
// tracker's own, so that records from which some detections were filtered work too.
func Defaults() Options { return Options{Margin: 0.25, MaxGap: 100} }

// A counter follows the objects of one video after another.
type counter struct {
	opts   Options
	totals Totals // a class gets an object's counts when its track ends, and its vote is final

	source  string          // as JSON spells it
	objects map[int]*object // by track id
	events  []Event         // since they were last taken
	zones   []occupancy     // in the last record
}

// occupancy is what one record adds to a zone.
type occupancy struct {
	inside  int
	seconds float64
}

func newCounter(opts Options) *counter {
	return &counter{opts: opts, totals: newTotals(opts), objects: map[int]*object{}, zones: make([]occupancy, len(opts.Zones))}
}

// add takes the next frame of the video in hand. If picture is not nil, the best
// crop of each object is kept.
func (c *counter) add(rec *result.Record, picture *imageio.Image) {
	c.source = result.EscapeSource(rec.Source)
	c.totals.Frames++
	clear(c.zones)
	for i := range rec.Detections {
		if d := &rec.Detections[i]; d.TrackID != 0 {
			c.see(d.TrackID, newSighting(rec, d), picture)
		}
	}
	for i, now := range c.zones {
		total := &c.totals.Zones[i]
		total.MaxInside = max(total.MaxInside, now.inside)
	}
	c.endUnseenFor(c.opts.MaxGap + 1)
}

// endVideo ends every track.
func (c *counter) endVideo() { c.endUnseenFor(0) }

// takeEvents returns what has happened since the last call.
func (c *counter) takeEvents() []Event {
	events := c.events
	c.events = nil
	return events
}

func (c *counter) see(id int, s sighting, picture *imageio.Image) {
	o := c.objects[id]
	if o == nil {
		o = &object{
			id: id, first: s.frame, last: s.frame,
			crossings: slices.Repeat([]crossing{newCrossing()}, len(c.opts.Lines)),
			crossed:   make([]Crossings, len(c.opts.Lines)),
			visits:    make([]visit, len(c.opts.Zones)),
		}
		c.objects[id] = o
	}
	elapsed := max(s.frame.Time-o.last.Time, 0)
	o.last = s.frame
	o.lastRecord = c.totals.Frames
	o.sightings++
	o.vote(s, picture)
	if o.sightings == 1 {
		c.emit(o, Event{Kind: Start, Frame: s.frame})
	}

	position := s.box.Centre()
	if c.opts.Bottom {
		position.Y = s.box.Y2
	}
	o.walk(position)
	for i, line := range c.opts.Lines {
		c.cross(o, i, o.crossings[i].move(line, position, c.opts.Margin*line.across(s.box), s.frame))
	}
	for i := range c.opts.Zones {
		c.visit(o, i, position, c.opts.Margin*min(s.box.Width(), s.box.Height()), elapsed)
	}
}

// cross counts a crossing of a line, unless direction is 0.
func (c *counter) cross(o *object, line, direction int) {
	if direction == 0 {
		return
	}
	o.crossed[line].add(oneCrossing(direction))
	c.totals.Lines[line].add(oneCrossing(direction))
	event := Event{Kind: Cross, Frame: o.crossings[line].at, Line: c.opts.Lines[line].Name, Direction: "forward"}
	if direction < 0 {
		event.Direction = "backward"
	}
	c.emit(o, event)
}

func (c *counter) visit(o *object, zone int, position geom.Point, margin, elapsed float64) {
	v := &o.visits[zone]
	outside := c.opts.Zones[zone].outside(position)
	if outside == 0 {
		c.zones[zone].inside++
	}
	passed := 0.0
	if outside > 0 && !v.inside && len(o.trail) > 1 {
		passed = c.opts.Zones[zone].shareInside(o.trail[len(o.trail)-2], position)
	}
	if (outside == 0 || passed > 0) && !v.open {
		v.open = true
		v.since = v.Seconds
		v.Entries++
		c.totals.Zones[zone].Entries++
		c.emit(o, Event{Kind: Enter, Frame: o.last, Zone: c.opts.Zones[zone].Name})
	}
	c.zones[zone].seconds += v.move(outside == 0, passed, elapsed)
	if outside > margin {
		c.leave(o, zone)
	}
}

// leave ends an object's visit to a zone, if there is one.
func (c *counter) leave(o *object, zone int) {
	if v := &o.visits[zone]; v.open {
		v.open = false
		c.emit(o, Event{Kind: Leave, Frame: o.last, Zone: c.opts.Zones[zone].Name, Seconds: new(roundTime(v.Seconds - v.since))})
	}
}

func (c *counter) emit(o *object, e Event) {
	label := o.winner().best.Label
	e.Source = c.source
	e.TrackID = o.id
	e.Name, e.Class = label.Name, label.Class
	c.events = append(c.events, e)
}

// inView returns the objects whose tracks have not ended, by id.
func (c *counter) inView() []*object {
	return slices.SortedFunc(maps.Values(c.objects), func(a, b *object) int { return a.id - b.id })
}

func (c *counter) endUnseenFor(records int) {
	for _, o := range c.inView() {
		if c.totals.Frames-o.lastRecord >= records {
			c.end(o)
		}
	}
}

func (c *counter) end(o *object) {
	track := c.describe(o)
	for i, line := range c.opts.Lines {
		c.cross(o, i, o.crossings[i].end())
		if crossed := o.crossed[i]; crossed.Crossings > 0 {
			crossed.Name = line.Name
			track.Lines = append(track.Lines, crossed)
			c.totals.Lines[i].addToClass(track.Name, crossed)
		}
	}
	for i, zone := range c.opts.Zones {
		c.leave(o, i)
		if v := o.visits[i]; v.Entries > 0 {
			visits := Visits{zone.Name, v.Entries, roundTime(v.Seconds)}
			track.Zones = append(track.Zones, visits)
			c.totals.Zones[i].add(Visits{Seconds: visits.Seconds})
			c.totals.Zones[i].addToClass(track.Name, visits)
		}
	}
	c.totals.Tracks++
	c.emit(o, Event{Kind: End, Frame: o.last, Track: track})
	delete(c.objects, o.id)
}

func (c *counter) describe(o *object) *Track {
	winner := o.winner()
	best := winner.best
	track := &Track{
		Source: c.source, ID: o.id, Name: best.Name, Class: best.Class, Sightings: o.sightings, Votes: winner.votes,
		FirstFrame: o.first.Index, LastFrame: o.last.Index, FirstTime: o.first.Time, LastTime: o.last.Time,
		PathLength: result.RoundPixels(o.length), Best: Best{Frame: best.frame, Confidence: best.Confidence},
		Lines: []Crossings{}, Zones: []Visits{}, crop: best.crop,
	}
	track.Best.Box.X1, track.Best.Box.Y1 = best.box.X1, best.box.Y1
	track.Best.Box.X2, track.Best.Box.Y2 = best.box.X2, best.box.Y2
	return track
}
