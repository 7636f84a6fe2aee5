package ortlib

import (
	"path"
	"runtime"
	"strings"
)

const platform = runtime.GOOS + "-" + runtime.GOARCH

// download is one of Microsoft's packages, and the way to fetch it.
type download struct {
	clients []string // the names that the program may have
	args    []string // make it save the package in its working folder, running none of it
	pattern string   // matches the file that it saves
	sha256  string   // of that file
	folder  string   // of the libraries, inside the package
}

// pins lists the packages of version [Pinned]. The sums are those of whole
// packages, so nothing is unpacked before it has been checked.
var pins = []struct {
	platform string
	gpu      bool
	wheelTag string
	wheelSum string
	npmDir   string
}{
	{"linux-amd64", false, "manylinux_2_28_x86_64", "1f3dea47f2f0e5117c2404cea7d21fd253ae7836a3bf167a501cdfbb2600d536", "linux/x64"},
	{"linux-arm64", false, "manylinux_2_28_aarch64", "0b9a492176886992e0e875f06bc0367e333f5fff11711a2d642e18b02f3009cc", "linux/arm64"},
	{"darwin-arm64", false, "macosx_14_0_arm64", "96dd2564b10ea7153ad9c207e7cd8e5917cb3ba521e0e0a62ac03486fdc8d56c", "darwin/arm64"},
	{"windows-amd64", false, "win_amd64", "ae8a9a351efda685cc59a66226cdefaa37a126c1d66872ca23a2de9425326130", "win32/x64"},
	{"windows-arm64", false, "win_arm64", "fe8b9ac1ae8e894e12c47ee82e4f6dfc1835768133687257866469fda80d0bf1", "win32/arm64"},
	{"linux-amd64", true, "manylinux_2_28_x86_64", "05d548956197b9d01f59b625de740e0d6be3593f874e241a12dc0362650ecdf7", ""},
	{"linux-arm64", true, "manylinux_2_34_aarch64", "a0f1725c5a6d1ef82d63498b5ebc25e2c90c9560e91dc76db9be4a49162d4d33", ""},
	{"windows-amd64", true, "win_amd64", "2bb1e9373baba88f6415257f5b6a589d23e23c16004f7d89adf4344eada5749e", ""},
}

// npmSum is that of onnxruntime-node, which holds every platform's library.
const npmSum = "d7a3de2b1bba92614abc74af909cc0ba4f4dd5347735418794edeb58cfef2d22"

// downloadsFor puts the wheel first, as it is a fifth of the npm package's size.
func downloadsFor(platform string, gpu bool) []download {
	var found []download
	for _, pin := range pins {
		if pin.platform != platform || pin.gpu != gpu {
			continue
		}
		name := "onnxruntime"
		if gpu {
			name += "-gpu"
		}
		found = append(found, download{
			clients: []string{"pip", "pip3"},
			// The tags choose one file, whichever Python pip belongs to.
			args: []string{
				"download", "--quiet", "--no-input", "--disable-pip-version-check", "--no-deps", "--only-binary=:all:", "--dest=.",
				"--implementation=cp", "--python-version=3.12", "--abi=cp312", "--platform=" + pin.wheelTag, name + "==" + Pinned,
			},
			pattern: "*.whl", sha256: pin.wheelSum, folder: "onnxruntime/capi",
		})
		if pin.npmDir != "" {
			found = append(found, download{
				clients: []string{"npm"},
				args:    []string{"pack", "--ignore-scripts", "--loglevel=error", "onnxruntime-node@" + Pinned},
				pattern: "*.tgz", sha256: npmSum, folder: "package/bin/napi-v6/" + pin.npmDir,
			})
		}
	}
	return found
}

// keptAs returns the name that a member of the package is installed under, or
// "" if it is not wanted.
func (d download) keptAs(member string) string {
	name := path.Base(member)
	switch {
	case member == "onnxruntime/LICENSE", member == "onnxruntime/ThirdPartyNotices.txt":
		return name
	case path.Dir(member) != d.folder:
		return ""
	case strings.HasPrefix(name, "libonnxruntime."): // less its version
		return fileName("onnxruntime")
	case strings.HasPrefix(name, "libonnxruntime_providers_"), strings.HasSuffix(name, ".dll"):
		return name
	}
	return ""
}
