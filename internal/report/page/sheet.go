package page

import (
	"context"
	"errors"
	"fmt"
	"html/template"
	"image"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"ortrun/internal/base/realpath"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/video"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// MostTiles is the number of thumbnails that a page has room for. They take about 10 kB each.
const MostTiles = 3000

// Sheet is thumbnails under a title.
type Sheet struct {
	Title, Note string
	Tiles       []*Tile
	Copies      bool // the tiles may be copies of one picture, so the largest is marked
}

// Tile is a thumbnail of a picture, or of an object in it, with the facts of its file.
type Tile struct {
	Path    string
	Frame   *result.Frame
	Focus   geom.Box // zero for the whole picture
	Heading string
	Name    string
	IsQuery bool

	// These are filled in as the page is written.
	Thumbnail, Link template.URL
	Size            image.Point
	Bytes           int64
	Date, Problem   string
	LinksTo         string // if the file is a symbolic link
}

// FileSize is in the units that file managers use.
func (t *Tile) FileSize() string {
	switch {
	case t.Bytes >= 1e9:
		return fmt.Sprintf("%.2f GB", float64(t.Bytes)/1e9)
	case t.Bytes >= 1e6:
		return fmt.Sprintf("%.2f MB", float64(t.Bytes)/1e6)
	}
	return fmt.Sprintf("%.1f kB", float64(t.Bytes)/1e3)
}

// Largest returns the copy with the most pixels, or among those the most bytes. It is nil if all are equal.
func (s Sheet) Largest() *Tile {
	bySize := func(a, b *Tile) int {
		return slices.Compare([]int64{int64(a.Size.X * a.Size.Y), a.Bytes}, []int64{int64(b.Size.X * b.Size.Y), b.Bytes})
	}
	// A frame, a page or a link is no copy that could be kept by itself.
	copies := slices.DeleteFunc(slices.Clone(s.Tiles), func(t *Tile) bool { return t.Frame != nil || t.LinksTo != "" })
	if !s.Copies || len(copies) == 0 {
		return nil
	}
	largest := slices.MaxFunc(copies, bySize)
	if bySize(largest, slices.MinFunc(copies, bySize)) == 0 {
		return nil
	}
	return largest
}

// fillTiles reads each picture once, on all cores. report is the file of the page.
func (p *Page) fillTiles(ctx context.Context, report string) error {
	byPicture := map[[2]string][]*Tile{}
	for _, sheet := range p.Sheets {
		for _, tile := range sheet.Tiles {
			key := [2]string{tile.Path, tile.Frame.After("")}
			byPicture[key] = append(byPicture[key], tile)
		}
	}
	budget := imageio.NewBudget(imageio.DefaultBudget)
	var workers errgroup.Group
	workers.SetLimit(runtime.GOMAXPROCS(0))
	for _, tiles := range byPicture {
		workers.Go(func() error {
			decoder := imageio.Decoder{Budget: budget, Background: p.Background}
			defer decoder.Release()
			fillPicture(ctx, &decoder, tiles, filepath.Dir(report))
			return context.Cause(ctx)
		})
	}
	return workers.Wait()
}

// fillPicture fills in the tiles of one picture.
func fillPicture(ctx context.Context, decoder *imageio.Decoder, tiles []*Tile, folder string) {
	path := tiles[0].Path
	// Records may come from anywhere, so an address or a pipe in one is never opened.
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() {
		for _, t := range tiles {
			t.Problem = "the file was not found"
		}
		return
	}
	img, err := readPart(ctx, decoder, path, tiles[0].Frame)
	for _, t := range tiles {
		t.Bytes, t.Date, t.Link = info.Size(), info.ModTime().Format("2006-01-02 15:04"), linkTo(path, folder)
		t.LinksTo, _ = os.Readlink(path) // most files are none
		if err != nil {
			t.Problem = err.Error()
			continue
		}
		t.Size = img.Size()
		side := 288
		if t.Focus != (geom.Box{}) {
			side = 192
		}
		view := Crop{Picture{Size: t.Size}, t.Focus}.View()
		t.Thumbnail = thumbnail(img.Crop(view.Pixels()), side)
	}
}

func readPart(ctx context.Context, decoder *imageio.Decoder, path string, frame *result.Frame) (*imageio.Image, error) {
	switch {
	case ctx.Err() != nil:
		return nil, errors.New("interrupted")
	case frame.InVideo():
		return video.Options{Background: decoder.Background}.ReadFrame(ctx, path, *frame)
	case frame.IsPage():
		document, err := imageio.File{Path: path}.Document(ctx)
		if err != nil {
			return nil, err
		}
		return decoder.ReadPage(ctx, document, frame.Index)
	}
	return decoder.ReadFile(ctx, path)
}

// linkTo returns the way from the page's folder to a file, or "".
func linkTo(path, folder string) template.URL {
	path, errPath := realpath.Of(path)
	folder, errFolder := realpath.Of(folder)
	rel, err := filepath.Rel(folder, path)
	if errors.Join(errPath, errFolder, err) != nil {
		return ""
	}
	return template.URL("./" + (&url.URL{Path: filepath.ToSlash(rel)}).EscapedPath())
}
