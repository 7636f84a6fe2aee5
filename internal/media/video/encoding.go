package video

import (
	"fmt"
	"slices"
)

// This file has the options with which ffmpeg encodes each format.

// mp4Options encodes frames whose pixels have this ratio of width to height.
func mp4Options(original *Original, pixelAspect float64) []string {
	// Frames are read and written without any change of their primaries or their tones.
	// So a copy looks the same, also in HDR, if it has the same tags for those.
	matrix, tags := "bt709", "setparams=colorspace=bt709"
	if c := original.colours; c != nil {
		if c[0] == "bt2020nc" {
			matrix, tags = "bt2020", "setparams=colorspace=bt2020nc"
		}
		if slices.Contains(knownPrimaries, c[1]) {
			tags += ":color_primaries=" + c[1]
		}
		if slices.Contains(knownTransfers, c[2]) {
			tags += ":color_trc=" + c[2]
		}
	}
	// Players want 4:2:0, and so even sides.
	filters := fmt.Sprintf("pad=ceil(iw/2)*2:ceil(ih/2)*2,scale=out_color_matrix=%s,format=yuv420p,%s", matrix, tags)
	if pixelAspect > 0 && pixelAspect != 1 {
		filters += fmt.Sprintf(",setsar=%f:max=1000", pixelAspect) // which finds 16/15 again in 1.066667
	}
	return []string{
		"-vf", filters,
		// The first is for H.264, the second for the MPEG-4 of builds without it.
		"-preset", "veryfast", "-q:v", "3",
		"-enc_time_base:v", fmt.Sprint("1/", ticks), "-f", "mp4",
	}
}

// These are the names that every ffmpeg both prints and takes.
var (
	knownPrimaries = []string{"bt709", "bt470m", "bt470bg", "smpte170m", "smpte240m", "film", "bt2020", "smpte431", "smpte432"}
	knownTransfers = []string{
		"bt709", "bt470m", "bt470bg", "smpte170m", "smpte240m", "linear", "iec61966-2-4", "iec61966-2-1",
		"bt2020-10", "bt2020-12", "smpte2084", "arib-std-b67",
	}
)

// gifOptions gives each frame a palette of its own, so that no frame waits for the last.
// Frames are written whole, as ffmpeg finds what has changed by the places in those palettes.
func gifOptions(a *animation) []string {
	repeats := a.plays - 1
	if a.plays <= 1 { // 0 is for ever here too, and -1 is once
		repeats = -a.plays
	}
	return []string{
		"-vf", "split[a][b];[a]palettegen=stats_mode=single[p];[b][p]paletteuse=new=1:dither=none",
		"-enc_time_base:v", "1/100", "-gifflags", "0", "-f", "gif",
		"-loop", fmt.Sprint(min(repeats, 65535)), "-final_delay", fmt.Sprint(a.lastDuration.Milliseconds() / 10),
	}
}

func pngOptions(a *animation) []string {
	return []string{
		"-pix_fmt", "rgba", "-pred", "paeth", "-enc_time_base:v", "1/1000", "-f", "apng",
		"-plays", fmt.Sprint(min(max(a.plays, 0), 65535)), "-final_delay", fmt.Sprintf("%.3f", a.lastDuration.Seconds()),
	}
}
