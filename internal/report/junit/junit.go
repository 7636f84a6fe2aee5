// Package junit writes the XML test report that CI servers show.
package junit

import (
	"encoding/xml"
	"io"
	"strings"

	"ortrun/internal/base/atomicfile"
	"ortrun/internal/base/replace"
	"ortrun/internal/base/text"
)

// Suite collects the cases of one command. It holds no times, so two runs give
// the same bytes.
type Suite struct {
	Name     string     `xml:"name,attr"`
	Tests    int        `xml:"tests,attr"`
	Failures int        `xml:"failures,attr"`
	Errors   int        `xml:"errors,attr"`
	Cases    []testCase `xml:"testcase"`
}

type testCase struct {
	Class   string   `xml:"classname,attr"`
	Name    string   `xml:"name,attr"`
	Failure *problem `xml:"failure"`
	Error   *problem `xml:"error"`
}

type problem struct {
	Message string `xml:"message,attr"`
	Detail  string `xml:",chardata"`
}

// Check adds a case that ran. It passed if there are no failures.
func (s *Suite) Check(name string, failures ...string) {
	c := s.add(name)
	if len(failures) > 0 {
		c.Failure = describe(failures)
		s.Failures++
	}
}

// Error adds a case that could not be checked.
func (s *Suite) Error(name, reason string) {
	s.add(name).Error = describe([]string{reason})
	s.Errors++
}

func (s *Suite) add(name string) *testCase {
	s.Cases = append(s.Cases, testCase{Class: s.Name, Name: text.Printable(name)})
	s.Tests++
	return &s.Cases[len(s.Cases)-1]
}

func describe(lines []string) *problem {
	printable := make([]string, len(lines))
	for i, line := range lines {
		printable[i] = text.Printable(line)
	}
	return &problem{Message: printable[0], Detail: strings.Join(printable, "\n")}
}

// IsReport tells a report that [Suite.WriteFile] wrote.
var IsReport = replace.StartingWith(`<\?xml[^>]*>\n<testsuites>\n  <testsuite name="ortrun\.`)

// WriteFile writes the report, whole or not at all.
func (s *Suite) WriteFile(path string) error {
	return atomicfile.Write(path, func(w io.Writer) error {
		document, err := xml.MarshalIndent(struct {
			XMLName xml.Name `xml:"testsuites"`
			Suite   *Suite   `xml:"testsuite"`
		}{Suite: s}, "", "  ")
		if err == nil {
			_, err = io.WriteString(w, xml.Header+string(document)+"\n")
		}
		return err
	})
}
