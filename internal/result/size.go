package result

import "unsafe"

// Bytes returns about how much memory the record holds, with its masks, maps and
// pictures, so that a queue of records can be bounded by size.
func (r *Record) Bytes() int64 {
	size := int64(unsafe.Sizeof(*r)) + int64(len(r.Source)+len(r.Error))
	size += sliceBytes(r.Detections) + sliceBytes(r.Classes) + sliceBytes(r.Areas)
	size += sliceBytes(r.Embedding) + sliceBytes(r.Keypoints) + sliceBytes(r.Values)
	if r.Map != nil {
		size += sliceBytes(r.Map.Values)
	}
	if r.ClassMap != nil {
		size += sliceBytes(r.ClassMap.Classes)
	}
	if r.Output != nil {
		size += sliceBytes(r.Output.Pix)
	}
	for i := range r.Detections {
		d := &r.Detections[i]
		size += sliceBytes(d.Keypoints)
		if d.Mask != nil {
			size += sliceBytes(d.Mask.Outline) + sliceBytes(d.Mask.Pixels)
		}
		if d.Then != nil {
			size += d.Then.Bytes()
		}
	}
	return size
}

func sliceBytes[T any](s []T) int64 {
	var element T
	return int64(cap(s)) * int64(unsafe.Sizeof(element))
}
