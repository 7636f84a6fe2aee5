package source

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/media/imageio"
	"ortrun/internal/media/video"
)

// elsewhere is the folder of an output tree that mirrors the file system's
// root, for the inputs that lie outside the base.
const elsewhere = "_root"

// placer chooses each input's Rel. It remembers no input: Rel is a one-to-one
// function of the absolute path, chosen once from the arguments.
type placer struct {
	byName bool   // the file's name is enough
	base   string // absolute; Rel is relative to it
	alone  bool   // there is one argument and no list
}

// newPlacer takes for its base the deepest folder that holds all arguments or,
// as a list may name anything, the working folder.
func newPlacer(args []argument, list bool) placer {
	if list {
		return placer{base: absolute(".")}
	}
	p := placer{byName: namesDiffer(args), alone: len(args) == 1}
	for _, arg := range args {
		var dir string
		switch arg.kind {
		case kindFolder:
			dir = filepath.Dir(absolute(join(arg.folder, "_")))
		case kindFile:
			dir = filepath.Dir(absolute(arg.text))
		default:
			continue
		}
		if p.base == "" {
			p.base = dir
		}
		for _, inside := below(p.base, dir); !inside && p.base != filepath.Dir(p.base); _, inside = below(p.base, dir) {
			p.base = filepath.Dir(p.base)
		}
	}
	return p
}

// namesDiffer says whether the arguments are plain files whose outputs could
// share a folder. [Item.Stem] cannot see a rival in another folder, so they must
// differ, in any letter case, before any part that it drops or adds.
func namesDiffer(args []argument) bool {
	marks := "."
	if slices.ContainsFunc(args, func(arg argument) bool { return video.IsVideoName(arg.text) }) {
		marks = "._"
	}
	seen := map[string]string{} // the argument of each name
	for _, arg := range args {
		name := strings.ToLower(filepath.Base(arg.text))
		if i := strings.IndexAny(name, marks); i >= 0 {
			name = name[:i]
		}
		if arg.kind == kindFolder || seen[name] != "" {
			return false
		}
		seen[name] = arg.text
	}
	for name := range seen { // scan_1.jpg has the name of a page of scan.tif
		whole := seen[strings.TrimSuffix(strings.TrimRight(name, "0123456789"), "_")]
		if whole != "" && whole != seen[name] && (Item{Path: whole}).Content() != imageio.Single {
			return false
		}
	}
	return true
}

func (p placer) rel(path string) string {
	path = absolute(path)
	rel, inside := below(p.base, path)
	if p.byName {
		rel, inside = filepath.Base(path), true
	}
	if first, _, _ := strings.Cut(filepath.ToSlash(rel), "/"); inside && first != elsewhere && filepath.IsLocal(rel) {
		return rel
	}
	volume := filepath.VolumeName(path)
	return filepath.Join(elsewhere, strings.Trim(volume, `\:?.`), path[len(volume):])
}

// nameless places an input that is no file.
func (p placer) nameless(kind, name string) string {
	if p.alone {
		return kind
	}
	sum := sha256.Sum256([]byte(name))
	return fmt.Sprintf("%s-%x", kind, sum[:6])
}

// absolute follows links only where ".." makes them matter.
func absolute(path string) string {
	if dir, name := filepath.Split(path); strings.Contains(dir, "..") {
		if resolved, err := filepath.EvalSymlinks(dir); err == nil {
			path = filepath.Join(resolved, name)
		}
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return filepath.Clean(path) // the working folder is gone, and so is the file
}

// below gives path relative to dir, and whether it is dir or lies in it.
func below(dir, path string) (string, bool) {
	rel, err := filepath.Rel(dir, path)
	return rel, err == nil && rel != ".." && !strings.HasPrefix(rel, ".."+string(os.PathSeparator))
}

// Only a file with one of these extensions, all in small or all in capital
// letters, may drop it: these are the rivals that Stem looks for.
var (
	imageExtensions = []string{".jpg", ".jpeg", ".png", ".webp", ".bmp", ".tif", ".tiff", ".gif", ".avif", ".heic", ".mpo"}
	videoExtensions = []string{".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v", ".mpg", ".mpeg", ".ts", ".wmv"}
	// A JPEG 2000 file gives way to all of those, which do not give way to it in turn,
	// so that their outputs keep the names that the first release gave them.
	allImageExtensions = append(slices.Clone(imageExtensions), ".jp2")
)

// Stem is Rel without its extension, as other tools name an image's labels.
// Beside a rival, as 1.png is to 1.jpg, it is the whole of Rel. It asks the
// disk, so that shards and separate runs agree.
func (it Item) Stem() string { return it.stemAmong(it.extensions()) }

func (it Item) stemAmong(extensions []string) string {
	ext := filepath.Ext(it.Rel)
	if stem := strings.TrimSuffix(it.Path, ext); it.mayDrop(ext, extensions) && !taken(stem, extensions, it.Path) {
		return strings.TrimSuffix(it.Rel, ext)
	}
	return it.Rel
}

// WithExt names an output for the whole item: its [Item.Stem] and ext, or Rel
// itself where that ends in ext and is not another's Stem and ext.
func (it Item) WithExt(ext string) string {
	if ext == filepath.Ext(it.Rel) && !isRegular(strings.TrimSuffix(it.Path, ext)) {
		return it.Rel
	}
	return it.Stem() + ext
}

// FrameStem is [Item.Stem] for a frame or a page: clip_7, or clip.mp4/7 where
// there is an image called clip_7.
func (it Item) FrameStem(index int) string {
	stem := it.Stem()
	if !it.isNamedAsVideo() { // an animation or a document gives way to every other input
		stem = it.stemAmong(slices.Concat(allImageExtensions, videoExtensions, []string{".pdf"}))
	}
	stem += "_" + strconv.Itoa(index)
	if !it.IsStream() && taken(join(filepath.Dir(it.Path), filepath.Base(stem)), allImageExtensions, it.Path) {
		return filepath.Join(it.Rel, strconv.Itoa(index))
	}
	return stem
}

func (it Item) isNamedAsVideo() bool { return it.Video && !imageio.IsImageName(it.Rel) }

func (it Item) extensions() []string {
	switch {
	case it.isNamedAsVideo():
		return videoExtensions
	case strings.EqualFold(filepath.Ext(it.Rel), ".jp2"):
		return allImageExtensions
	}
	return imageExtensions
}

func (it Item) mayDrop(ext string, extensions []string) bool {
	return ext != filepath.Base(it.Rel) && strings.Trim(filepath.Base(strings.TrimSuffix(it.Rel, ext)), ".") != "" &&
		slices.ContainsFunc(extensions, func(known string) bool { return ext == known || ext == strings.ToUpper(known) })
}

// taken says whether a file other than self is called stem, alone or with one
// of the extensions.
func taken(stem string, extensions []string, self string) bool {
	rival := func(ext string) bool { return isRegular(stem+ext) && !SameFile(stem+ext, self) }
	return rival("") || slices.ContainsFunc(extensions, func(ext string) bool { return rival(ext) || rival(strings.ToUpper(ext)) })
}
