package report

// This file keeps clear pictures out of the folder of blurred ones, which is there to be published.

import (
	"fmt"
	"slices"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/usage"
	"ortrun/internal/media/source"
	"ortrun/internal/result"
)

// checkOnlyBlurred refuses crops and cutouts that would land among the blurred pictures.
func (o *Output) checkOnlyBlurred() error {
	if !o.opts.Blur {
		return nil
	}
	for _, f := range []*saveFolder{o.crops, o.cutouts} {
		if f == nil {
			continue
		}
		sharesClassFolder := func(name string) bool {
			return f == o.crops && source.SameFile(f.Path(folderName(result.Label{Name: name})), o.pictures.Dir)
		}
		if source.IsWithin(f.Dir, o.pictures.Dir) || slices.ContainsFunc(o.opts.Model.Names, sharesClassFolder) {
			err := fmt.Errorf("%s writes clear pictures, and they would go into %s, the folder of the blurred ones", f.flag, o.pictures.Dir)
			return usage.Mark(hint.With(err, "give %s a folder elsewhere", f.flag))
		}
	}
	return nil
}

// RemoveUnblurred removes the clear pictures of item that earlier runs left in the folder
// of the blurred ones. If item fails, they could otherwise pass for its blurred copy.
func (o *Output) RemoveUnblurred(item source.Item) error {
	if !o.opts.Blur {
		return nil
	}
	f := o.pictures
	for _, flag := range []string{"--save", "--save-crop", "--cutout"} {
		if err := f.removeEarlier(flag, item); err != nil {
			return err
		}
	}
	// A picture of another input may have the same name.
	blurred, err := f.MadeOf(f.origin(f.maker, item))
	name := pictureName(item)
	stays := slices.Contains(blurred, name) || source.SameFile(f.Path(name), item.Path)
	if err != nil || name == "" || stays {
		return err
	}
	return f.Remove(name)
}
