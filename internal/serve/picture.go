package serve

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"ortrun/internal/base/text"
	"ortrun/internal/media/imageio"
	"ortrun/internal/report/blur"
	"ortrun/internal/report/render"
	"ortrun/internal/result"
)

// pictureTypes gives the media type of each format that a picture is sent in.
var pictureTypes = map[string]string{".jpg": "image/jpeg", ".png": "image/png"}

// readPicture returns the picture that a request asks for, or nil if it wants the record.
func (m *served) readPicture(parameters url.Values, file []byte) (*render.Options, error) {
	if !parameters.Has("picture") {
		if parameters.Has("format") {
			return nil, refuse(http.StatusBadRequest, "format is that of a picture, so it needs the parameter picture")
		}
		return nil, nil
	}
	opts := &render.Options{Kind: render.Kind(parameters.Get("picture"))}
	if !slices.Contains(m.pictures, opts.Kind) {
		return nil, refuse(http.StatusBadRequest, "picture is %.80q; the task of %s is %s, so expected one of %s",
			opts.Kind, m.Name, m.Predictor.Spec.Task, text.Choices(m.pictures))
	}
	switch format := strings.ToLower(parameters.Get("format")); {
	case format == "jpg", format == "jpeg", format == "" && http.DetectContentType(file) != "image/png":
		opts.Ext = ".jpg"
	case format == "png", format == "":
		opts.Ext = ".png"
	default:
		return nil, refuse(http.StatusBadRequest, "format is %.80q; expected jpg or png", format)
	}
	return opts, nil
}

// makePicture may draw on photo.
func (o *outcome) makePicture(photo *imageio.Image, rec *result.Record, opts render.Options) error {
	picture, err := render.Make(photo, rec, opts)
	if err != nil {
		return err
	}
	var file bytes.Buffer
	if err := picture.Encode(&file); err != nil {
		return err
	}
	o.picture = reply{pictureTypes[picture.Ext], file.Bytes()}
	if opts.Kind == render.Blurred {
		var tally blur.Tally
		tally.Add(rec)
		o.warnings = append(o.warnings, tally.Warnings()...)
		o.objects = new(len(blur.Targets(rec)))
	}
	return nil
}

// pictureReply sends in headers what a picture has no place for.
func (s *Server) pictureReply(x *exchange) (reply, error) {
	// A client may be slow to take its picture, which waits in memory as an upload does.
	s.bodies.release(&x.account)
	if !s.bodies.take(&x.account, int64(len(x.picture.body)), true) {
		return reply{}, errNoRoom
	}
	header := x.writer.Header()
	if x.objects != nil {
		header.Set("Ortrun-Objects", strconv.Itoa(*x.objects))
	}
	for _, warning := range x.warnings {
		header.Add("Ortrun-Warning", strconv.QuoteToASCII(warning))
	}
	return x.picture, nil
}
