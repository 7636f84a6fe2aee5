package imageio

// A Warning says that a model may not see what the user thinks a file holds. It is
// a sentence that follows the file's name.
type Warning string

// The warnings of [Image.Warning].
const (
	NarrowRange Warning = "has more than 8 bits but uses less than a quarter of their range, so the model sees a dark or flat picture; " +
		"stretch it first, as with 'magick IN -auto-level OUT.png'"
	OnlyFirst    Warning = "has several pages or frames, and only the first is read here"
	UnnamedBands Warning = "has several bands but does not say which are red, green and blue, so the first is read as grey; " +
		"choose three, as with 'gdal_translate -b 1 -b 2 -b 3 -co PHOTOMETRIC=RGB IN.tif OUT.tif'"
)

// hasNarrowRange says whether the samples lie within a quarter of the levels, as those
// of a 12-bit or 14-bit sensor do in a 16-bit file. A few dead or hot pixels do not count.
func hasNarrowRange(img *Image) bool {
	var histogram [256]int
	add := func(samples []uint8) {
		for _, level := range samples {
			histogram[level]++
		}
	}
	if img.Bands == nil {
		add(img.Pix)
	}
	for _, band := range img.Bands {
		add(band.Pix)
	}

	const window = 64
	total, inWindow, most := 0, 0, 0
	for level, count := range histogram {
		total += count
		inWindow += count
		if level >= window {
			inWindow -= histogram[level-window]
		}
		most = max(most, inWindow)
	}
	return total-most <= total/1000
}
