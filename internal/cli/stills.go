package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"ortrun/internal/base/text"
	"ortrun/internal/media/imageio"
	"ortrun/internal/media/source"
)

// stills gathers image files for the commands that read each more than once,
// and keeps count of those that fail.
type stills struct {
	a      *app
	failed map[string]bool
}

// list returns the images that args name, each once. label is what named them.
func (s *stills) list(ctx context.Context, label string, args []string) ([]source.Item, error) {
	if slices.Contains(args, source.Stdin) || slices.Contains(args, "") {
		return nil, usagef("%s: expected files, folders or globs; each image is read more than once, so stdin cannot be used", label)
	}
	var items []source.Item
	seen, skipped := map[string]bool{}, map[string]int{}
	var ignored source.Ignored
	for item := range source.Walk(source.Options{Args: args, Ignored: &ignored}) {
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case item.Err != nil:
			s.fail(item.Name, item.Err.Error())
		case item.Video:
			skipped["video"]++
		case imageio.IsDocumentName(item.Name):
			skipped["PDF"]++
		case !seen[item.Name]:
			items, seen[item.Name] = append(items, item), true
		}
	}
	if warning := ignored.Warning(); warning != "" {
		s.a.notef("warning: %s: %s", label, warning)
	}
	for _, kind := range slices.Sorted(maps.Keys(skipped)) {
		s.a.notef("warning: %s: skipped %s, because only still images are used", label, text.Count(skipped[kind], kind))
	}
	if len(args) > 0 && len(items) == 0 {
		return nil, fmt.Errorf("%s: found no image", label)
	}
	return items, nil
}

func (s *stills) fail(name, reason string) {
	if s.failed == nil {
		s.failed = map[string]bool{}
	}
	if !s.failed[name] {
		s.failed[name] = true
		s.a.notef("%s: %s", name, reason)
	}
}

func (s *stills) outcome(check error) error { return outcome(check, len(s.failed)) }
