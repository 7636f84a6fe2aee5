package job

import (
	"io"
	"os"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/text"
)

// tidy leaves one span for each input. Once the job has finished, it also puts them in
// the order of the inputs, with those of inputs that have gone at the end. The results
// must be closed.
func (j *journal) tidy(finished bool) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.index.sort()
	var places []int32
	if finished {
		places = j.inInputOrder()
	} else {
		places = j.inFileOrder()
	}
	for i, place := range places {
		if place != int32(i) {
			return j.rewrite(places)
		}
	}
	if len(places) != len(j.index.spans) {
		return j.rewrite(places)
	}
	return nil
}

// inFileOrder returns the spans that no later one replaces.
func (j *journal) inFileOrder() (places []int32) {
	for place, s := range j.index.spans {
		if j.index.newest(s.input) == int32(place) {
			places = append(places, int32(place))
		}
	}
	return places
}

func (j *journal) inInputOrder() (places []int32) {
	visited := make([]bool, len(j.index.spans))
	for _, input := range j.order {
		place := j.index.newest(input)
		if place != noSpan {
			places = append(places, place)
			visited[place] = true
		}
	}
	gone := 0
	for _, place := range j.inFileOrder() {
		// An error about what is no longer an input tells nothing.
		if visited[place] || !j.index.spans[place].answered() {
			continue
		}
		gone++
		if !j.Prune {
			places = append(places, place)
		}
	}
	switch {
	case gone > 0 && j.Prune:
		j.note("dropped the records of " + text.Count(gone, "file") + " no longer among the inputs")
	case gone > 0:
		j.note("kept the records of " + text.Count(gone, "file") + " no longer among the inputs; --prune drops them")
	}
	return places
}

// rewrite makes the results anew of these spans, and of any records after the last span.
func (j *journal) rewrite(places []int32) error {
	j.closeFiles()
	spans := make([]span, len(places))
	err := atomicfile.Write(j.path, func(w io.Writer) error {
		old, err := os.Open(j.path)
		if err != nil {
			return err
		}
		defer old.Close()
		buffer := make([]byte, 64<<10)
		copyPart := func(start, end int64) error {
			_, err := io.CopyBuffer(w, io.NewSectionReader(old, start, end-start), buffer)
			return err
		}
		for i, place := range places {
			spans[i] = j.index.spans[place]
			if err := copyPart(spans[i].start, spans[i].end); err != nil {
				return err
			}
		}
		return copyPart(j.keptSize(), j.results.size)
	})
	if err != nil {
		return err
	}
	j.index = index{spans: spans}
	return j.writeVersions()
}
