package export

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"ortrun/internal/base/text"
	"ortrun/internal/dataset"
	"ortrun/internal/result"
)

// writeYOLO writes data.yaml last, so that a folder that has one is complete.
func (o *Options) writeYOLO(ctx context.Context, draft *dataset.Draft, records []*result.Record) (*Summary, error) {
	images, from, err := inPlace(records)
	if err != nil {
		return nil, err
	}
	keepApart(images, from)
	o.renameCopies(images)
	split(images, o.Validation, o.Seed)
	return &Summary{}, o.fillFolder(o.Output, func(out *folder) error {
		draft.Images, err = o.copyPictures(ctx, out, images, func(p *dataset.DraftImage) string {
			picture, _ := p.YOLOPaths()
			return picture
		})
		if err != nil {
			return err
		}
		for _, p := range draft.Images {
			_, label := p.YOLOPaths()
			err := out.write(label, func(w io.Writer) error {
				_, err := w.Write(dataset.YOLOText(p.Record, 3))
				return err
			})
			if err != nil {
				return err
			}
		}
		return out.write(dataset.YOLOConfig, draft.WriteDataYAML)
	})
}

// writeFile writes one of the formats that are a single file. The pictures stay
// where they are, unless the user asks for copies or they are frames of a video.
func (o *Options) writeFile(ctx context.Context, draft *dataset.Draft, records []*result.Record) (*Summary, error) {
	images, from, err := inPlace(records)
	if err != nil {
		return nil, err
	}
	stem := strings.TrimSuffix(o.Output, filepath.Ext(o.Output))
	summary := &Summary{Folder: from}
	if o.Format == LabelStudio {
		summary.Config = stem + ".label_config.xml"
	}
	if err := cmp.Or(o.Guard.Check(o.Output, nil), o.Guard.Check(summary.Config, nil)); err != nil {
		return nil, err
	}

	copies := o.Images
	if copies == "" && slices.ContainsFunc(records, func(rec *result.Record) bool { return rec.Frame != nil }) {
		copies = stem + "_images"
	}
	if copies == "" {
		draft.Images, err = o.unchanged(ctx, images)
		if err != nil {
			return nil, err
		}
		o.warnOfFiles(draft.Images)
		if o.Format == COCO { // an address in Label Studio can hold any byte
			escapeNames(draft.Images)
		}
		return summary, o.writeAnnotations(draft, summary)
	}
	summary.Folder, err = filepath.Abs(copies)
	if err != nil {
		return nil, err
	}
	escapeNames(images)
	o.renameCopies(images)
	return summary, o.fillFolder(copies, func(out *folder) error {
		draft.Images, err = o.copyPictures(ctx, out, images, func(p *dataset.DraftImage) string { return p.File })
		if err != nil {
			return err
		}
		return o.writeAnnotations(draft, summary)
	})
}

func (o *Options) warnOfFiles(images []dataset.DraftImage) {
	unusual := slices.DeleteFunc(slices.Clone(images), func(p dataset.DraftImage) bool {
		return o.Format.reads(p.File) && utf8.ValidString(p.File)
	})
	if len(unusual) > 0 {
		o.Warn(fmt.Sprintf("labelling tools may not open %s, such as %s; add --images DIR to get copies that they can",
			text.Count(len(unusual), "picture"), unusual[0].Source))
	}
}

func (o *Options) writeAnnotations(draft *dataset.Draft, summary *Summary) error {
	if o.Format == COCO {
		return o.Guard.Write(o.Output, draft.WriteCOCO)
	}
	if err := o.Guard.Write(summary.Config, draft.WriteLabelStudioConfig); err != nil {
		return err
	}
	address := func(file string) string { return o.address(summary.Folder, file) }
	return o.Guard.Write(o.Output, func(w io.Writer) error { return draft.WriteLabelStudio(w, address) })
}

// address returns the URL of a picture for Label Studio. By default that is a path
// below its document root, which must be the folder above the pictures' own.
func (o *Options) address(folder, file string) string {
	if o.URL == "" {
		return "/data/local-files/?d=" + escapePath(path.Join(filepath.Base(folder), file))
	}
	// The address of a cloud bucket, such as s3://, holds an object's key as it is.
	if scheme, _, found := strings.Cut(o.URL, "://"); !found || strings.HasPrefix(scheme, "http") {
		file = escapePath(file)
	}
	if strings.HasSuffix(o.URL, "/") || strings.HasSuffix(o.URL, "=") {
		return o.URL + file
	}
	return o.URL + "/" + file
}

// escapePath is right both in the path of a URL and in its query.
func escapePath(file string) string {
	return strings.NewReplacer("%2F", "/", "+", "%20").Replace(url.QueryEscape(file))
}
