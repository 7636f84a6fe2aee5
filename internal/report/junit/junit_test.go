package junit

import (
	"os"
	"path/filepath"
	"testing"
)

func TestNamesStayText(t *testing.T) {
	suite := Suite{Name: "ortrun.infer"}
	suite.Check("a.jpg")
	suite.Check(`<b> & "c"`+"\x1b\xff.jpg", "first ]]>", "second")
	suite.Error("猫.jpg", "not an image")
	path := filepath.Join(t.TempDir(), "junit.xml")
	if err := suite.WriteFile(path); err != nil {
		t.Fatal(err)
	}
	const want = `<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="ortrun.infer" tests="3" failures="1" errors="1">
    <testcase classname="ortrun.infer" name="a.jpg"></testcase>
    <testcase classname="ortrun.infer" name="&lt;b&gt; &amp; &#34;c&#34;\x1b\xff.jpg">
      <failure message="first ]]&gt;">first ]]&gt;&#xA;second</failure>
    </testcase>
    <testcase classname="ortrun.infer" name="猫.jpg">
      <error message="not an image">not an image</error>
    </testcase>
  </testsuite>
</testsuites>
`
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("got %v\n%s\nwant\n%s", err, got, want)
	}
}
