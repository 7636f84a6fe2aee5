package session

import (
	"fmt"
	"regexp"
	"strings"

	ort "github.com/yalue/onnxruntime_go"

	"ortrun/internal/base/hint"
)

// The patterns here are compiled as they are used: errors are rare, and
// start-up is not.

// outOfMemory matches the messages of the C++ libraries, and of ONNX Runtime's arena.
const outOfMemory = `bad[_ ]alloc|Failed to allocate memory`

// plain strips a message of ONNX Runtime or the binding of all that is meant for
// their own developers.
func plain(err error) string {
	message := strings.Join(strings.Fields(err.Error()), " ")
	for _, noise := range []string{
		`^(Error creating C session( from file)?|Platform-specific initialization failed): `,
		`Load model from .*? failed:`,
		`Exception during (initialization|loading): `,
		`\[ONNXRuntimeError\] : \d+ : \w+ : `,
		`Fatal error: `,
		// A place in its source, with a C++ signature or a bare function's name.
		`\S+\.(?:cc|cpp|cu|h):\d+ (?:(?:[\w:<>,*&]+ ){0,6}?[\w:<>,*& ]*?::~?\w+(?:\(\))?\((?:[^()]|\([^()]*\))*\)(?: const)?(?:::<lambda\(.*?\)>)?(?: \[with .*?\])?|\S+) `,
		`Please fix either the inputs/outputs or the model\.`,
	} {
		message = regexp.MustCompile(noise).ReplaceAllString(message, "")
	}
	// The failed condition is C++, and worth showing only if nothing follows it.
	message = regexp.MustCompile(`(^|Status Message: )[^.]*?(?:\.\w[^.]*?)* was false\. (\S)`).ReplaceAllString(message, "$1$2")
	return strings.TrimRight(message, ". ")
}

// match returns the groups of pattern in message, or nil.
func match(pattern, message string) []string {
	return regexp.MustCompile(pattern).FindStringSubmatch(message)
}

func (s *Session) loadError(err error) error {
	if err == nil {
		return nil
	}
	const newer = "or give a newer ONNX Runtime with --ort-lib"
	message, runtime := plain(err), "ONNX Runtime "+ort.GetVersion()
	if match(outOfMemory, message) != nil {
		return fmt.Errorf("cannot load %s%s: it needs more memory than is available", s.model, s.device.suffix())
	}
	if m := match(`Opset (\d+) is under development.* for domain (\S+) is till opset (\d+)`, message); m != nil {
		err := fmt.Errorf("%s uses opset %s of %s, and %s runs up to opset %s", s.model, m[1], m[2], runtime, m[3])
		return hint.With(err, "export the model with opset %s or lower, %s", m[3], newer)
	}
	if m := match(`Unsupported model IR version: (\d+), max supported IR version: (\d+)`, message); m != nil {
		err := fmt.Errorf("%s has IR version %s, and %s reads up to version %s", s.model, m[1], runtime, m[2])
		return hint.With(err, "save the model with ir_version = %s, %s", m[2], newer)
	}
	if m := match(`(?:No Op registered for (\S+) with)|(?:(\S+)\(-?\d+\) is not a registered function/op)`, message); m != nil {
		err := fmt.Errorf("%s uses the operator %s, which %s does not have", s.model, m[1]+m[2], runtime)
		return hint.With(err, "export the model with standard operators only")
	}
	if m := match(`(?:Could not find an implementation|Failed to find kernel) for ([\w.]+)\((\d+)\)`, message); m != nil {
		return fmt.Errorf("%s cannot be run: %s has no version %s of %s for the element types that it uses", s.model, runtime, m[2], m[1])
	}
	return fmt.Errorf("cannot load %s%s: %s", s.model, s.device.suffix(), message)
}

// article suits an operator's name, such as Add or Conv.
func article(name string) string {
	if strings.ContainsAny(name[:1], "AEIOUo") {
		return "an"
	}
	return "a"
}

func (s *Session) runError(err error) error {
	if err == nil {
		return nil
	}
	message, where := plain(err), ""
	// A failure within a subgraph names each node on the way to it.
	if m := match(`^.*Non-zero status code returned while running (\S+) node\. Name:'(.*?)' Status Message: (.*)`, message); m != nil {
		message, where = m[3], " in "+article(m[1])+" "+m[1]+" node"
		if m[2] != "" {
			where = fmt.Sprintf(" in the %s node %q", m[1], m[2])
		}
	}
	failed := fmt.Sprintf("%s failed%s%s", s.model, s.device.suffix(), where)
	if match(outOfMemory, message) != nil {
		return hint.With(fmt.Errorf("%s: it needs more memory than is available", failed), "give it a smaller input, or a smaller batch")
	}
	if m := match(`cannot be reshaped to the requested shape\. Input shape:\{(.*?)\}, requested shape:\{(.*?)\}`, message); m != nil {
		return hint.With(fmt.Errorf("%s: a tensor of shape [%s] cannot be reshaped to [%s]", failed, m[1], m[2]),
			"the graph was built for another input size than it was given, or than it declares: export it again at the size that you need")
	}
	return fmt.Errorf("%s: %s", failed, message)
}
