package imageio

import (
	"bytes"
	"slices"
	"testing"
)

var captured = CaptureTime{Clock: "2024:05:06 07:08:09", Fraction: "25", Zone: "+02:00"}

func TestProfileAndTimeAreReadFromEveryFormat(t *testing.T) {
	for _, name := range []string{"photo.jpg", "alpha.png", "alpha.tif", "alpha-lossy.webp", "alpha.avif"} {
		t.Run(name, func(t *testing.T) {
			got := decode(t, byPillow(t, name)).Metadata
			if got.Captured != captured || !bytes.Contains(got.Profile, []byte("acsp")) {
				t.Errorf("taken at %v, with a profile of %d bytes", got.Captured, len(got.Profile))
			}
		})
	}
}

func TestProfileAndTimeAreWritten(t *testing.T) {
	img := noise(9, 7)
	img.Metadata = Metadata{Captured: captured, Profile: slices.Concat(make([]byte, 16), []byte("RGB "), noise(300, 201).Pix)}
	for _, ext := range []string{".jpg", ".png", ".tif"} {
		got := decode(t, encode(t, img.Crop(img.Bounds()), ext)).Metadata
		if got.Captured != captured || !bytes.Equal(got.Profile, img.Metadata.Profile) {
			t.Errorf("%s: taken at %v, with a profile of %d bytes", ext, got.Captured, len(got.Profile))
		}
	}
}

func TestAProfileForCMYKIsNotKept(t *testing.T) {
	img := noise(9, 7)
	img.Metadata.Profile = append(make([]byte, 16), "CMYK"...)
	if got := decode(t, encode(t, img, ".jpg")).Metadata.Profile; got != nil {
		t.Errorf("the profile is %q", got)
	}
}

func TestAFormatIsChosenThatHoldsThePicture(t *testing.T) {
	transparent := decode(t, byPillow(t, "alpha.png"))
	for _, c := range []struct {
		img          *Image
		wanted, want string
	}{
		{New(9, 9), ".JPEG", ".JPEG"}, {New(9, 9), ".webp", ".jpg"}, {New(70000, 1), ".webp", ".png"},
		{transparent, ".webp", ".png"}, {transparent, ".bmp", ".png"}, {transparent, ".tif", ".tif"},
	} {
		if got := ExtFor(c.img, c.wanted); got != c.want {
			t.Errorf("%v as %s: %s, want %s", c.img.Size(), c.wanted, got, c.want)
		}
	}
}
