package export

import (
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"ortrun/internal/dataset"
	"ortrun/internal/result"
)

// inPlace names each picture by its path below the deepest folder that holds them all.
func inPlace(records []*result.Record) (images []dataset.DraftImage, folder string, err error) {
	paths := make([]string, len(records))
	for i, rec := range records {
		paths[i], err = filepath.Abs(rec.Source)
		if err != nil {
			return nil, "", err
		}
		if i == 0 {
			folder = filepath.Dir(paths[i])
		}
		for !holds(folder, paths[i]) && folder != filepath.Dir(folder) {
			folder = filepath.Dir(folder)
		}
	}
	for i, rec := range records {
		file, err := filepath.Rel(folder, paths[i])
		if err != nil {
			return nil, "", fmt.Errorf("the images have no folder in common: %w", err)
		}
		images = append(images, dataset.DraftImage{Record: rec, File: filepath.ToSlash(file)})
	}
	return images, folder, nil
}

func holds(folder, file string) bool {
	return strings.HasPrefix(file, folder+string(filepath.Separator))
}

// keepApart puts the folder's name before each file's, if one name is the tail of
// another, as a.jpg is of sub/a.jpg. Results are paired with a YOLO dataset by the
// tails of their paths, so they could not be told apart otherwise.
func keepApart(images []dataset.DraftImage, folder string) {
	tails := map[string]bool{}
	for _, p := range images {
		for _, tail, more := strings.Cut(p.File, "/"); more; _, tail, more = strings.Cut(tail, "/") {
			tails[tail] = true
		}
	}
	if slices.ContainsFunc(images, func(p dataset.DraftImage) bool { return tails[p.File] }) {
		for i, p := range images {
			images[i].File = path.Join(strings.Trim(filepath.Base(folder), `/\`), p.File)
		}
	}
}

// renameCopies gives the pictures the names that their copies will have. A frame
// becomes STEM_FRAME.jpg, and a picture that the format's readers cannot open gets
// .png after its name. Names that differ only in their extension or in letter case
// would share a label file, so the later one repeats its extension: a.png.png.
func (o *Options) renameCopies(images []dataset.DraftImage) {
	taken := map[string]bool{}
	for i := range images {
		p := &images[i]
		ext := path.Ext(p.File)
		stem := strings.TrimSuffix(p.File, ext)
		switch {
		case p.Frame != nil:
			stem, ext = fmt.Sprintf("%s_%d", stem, p.Frame.Index), ".jpg"
		case !o.Format.reads(p.File):
			stem, ext = p.File, ".png"
		}
		stem = strings.ReplaceAll("/"+stem, "/.", "/_.")[1:] // readers pass over hidden files
		for taken[folded(stem)] {
			stem += ext
		}
		taken[folded(stem)] = true
		p.File = stem + ext
	}
}

// folded is the same for names that differ only in letter case, whatever bytes they have.
func folded(name string) string { return strings.ToLower(result.EscapeSource(name)) }

// escapeNames spells the names as records do, so that a JSON file can hold them.
func escapeNames(images []dataset.DraftImage) {
	for i := range images {
		images[i].File = result.EscapeSource(images[i].File)
	}
}

// reads says whether the tools that use a format can open a picture, by its name.
func (f Format) reads(file string) bool {
	switch strings.ToLower(path.Ext(file)) {
	case ".jpg", ".jpeg", ".png", ".bmp", ".webp":
		return true
	case ".tif", ".tiff":
		return f != LabelStudio // which shows pictures in a browser
	}
	return false
}

// split puts a share of the images in the validation split. They are ranked by a
// hash of the seed and their file's stem, so adding images moves few of the others.
//
// Neighbouring frames are nearly the same picture, and must not be spread over both
// splits. The frames of a video have one rank, so at most one video is cut, at one place.
func split(images []dataset.DraftImage, share float64, seed uint64) {
	type ranked struct {
		*dataset.DraftImage
		rank string
	}
	order := make([]ranked, len(images))
	for i := range images {
		name := filepath.Base(images[i].Source)
		sum := sha256.Sum256(append(binary.BigEndian.AppendUint64(nil, seed),
			strings.TrimSuffix(name, filepath.Ext(name))...))
		order[i] = ranked{&images[i], string(sum[:])}
	}
	slices.SortStableFunc(order, func(a, b ranked) int { return strings.Compare(a.rank, b.rank) })

	count := int(math.Round(share * float64(len(images))))
	if share > 0 && share < 1 {
		count = min(max(count, 1), len(images)-1)
	}
	// Stills of one name stay together, or the results for train/a/1.jpg would be
	// taken for those of val/b/1.jpg when the validation split is scored.
	for count > 0 && count < len(order) && order[count].Frame == nil && order[count].rank == order[count-1].rank {
		count++
	}
	for _, p := range order[:count] {
		p.Validation = true
	}
}
