//go:build unix

package serve

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"ortrun/internal/base/testenv"
	"ortrun/internal/model/family"
	"ortrun/internal/predict"
)

const pictureIsShown = `(picture => picture.checkVisibility() && picture.complete && picture.naturalWidth == 960)(document.images[0])`

func TestAPersonDropsAPhotoOnThePage(t *testing.T) {
	const markup = "<img src=x onerror=alert(1)>"
	named := load(t, "named", predict.Options{Model: "demo", Overrides: family.Overrides{Labels: []string{markup, "b", "c"}}})
	s := start(t, nil, named, loadMatte(t))
	b := openBrowser(t, "http://"+s.address+"/")
	b.awaitText("Drop a photo here")

	b.drop(testenv.Root("testdata", "photos", "shapes.jpg"))
	b.await(pictureIsShown)
	if table := b.run(`document.querySelector("table").innerText`); strings.Count(table, "circle\t0.9") != 2 {
		t.Errorf("the table is\n%s", table)
	}
	b.screenshot("annotated")

	b.choose("conf", "0.9")
	b.choose("picture", "blurred")
	b.awaitText("Objects hidden: 6.")
	b.screenshot("blurred")

	b.choose("conf", "1")
	b.awaitText("Warning: found nothing to hide")

	b.choose("conf", "")
	b.choose("model", "named")
	b.awaitText(markup)
	if pictures := b.run("document.images.length"); pictures != "1" {
		t.Errorf("a class's name became markup: the page has %s pictures", pictures)
	}

	b.choose("model", "matte")
	b.choose("picture", "cutout")
	b.await(`document.getElementById("download").download == "shapes.cutout.png" && ` + pictureIsShown)
	b.screenshot("cutout")

	b.drop(testenv.Root("go.mod"))
	b.awaitText("not an image")
	b.await("!document.images[0].checkVisibility()")
}

func TestThePageAsksForTheToken(t *testing.T) {
	s := start(t, func(o *Options) { o.Token = "sésame" })
	if page := s.ask("GET /", body{}); page.status != 200 || strings.Contains(page.body, "strict") {
		t.Errorf("got %d, or the name of a model", page.status)
	}
	b := openBrowser(t, "http://"+s.address+"/")
	b.awaitText("needs its token")
	b.enter("guess")
	b.awaitText("That token is wrong")
	b.run(`document.activeElement.select()`)
	b.enter("sésame")
	b.awaitText("Drop a photo here")
	b.drop(testenv.Root("testdata", "photos", "shapes.jpg"))
	b.await(pictureIsShown)
}

func TestABrowserLetsNoOtherSitePostToTheServer(t *testing.T) {
	s := start(t, nil)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method=post action="http://%s/v1/vision/custom/list"></form><script>document.forms[0].submit()</script>`, s.address)
	}))
	defer site.Close()
	openBrowser(t, site.URL).awaitText("takes no request from another site's page")
}
