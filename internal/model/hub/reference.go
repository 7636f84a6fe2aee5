package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
)

// ErrReference is in the chain of the error for a malformed hf: reference or address.
var ErrReference = errors.New("expected hf:OWNER/REPO[@REVISION][/PATH], or the address of a model's page")

// hubFile is a file or a folder in a repository on Hugging Face. The path of its root is "".
type hubFile struct{ owner, repo, revision, path string }

// parseReference reads an hf: reference, or an address on Hugging Face.
func parseReference(ref string) (hubFile, error) {
	file, ok := splitAddress(ref)
	if rest, isShort := strings.CutPrefix(ref, "hf:"); isShort {
		file, ok = splitShort(strings.TrimPrefix(rest, "//")), true
	}
	revision, err := url.PathUnescape(file.revision) // as in refs%2Fpr%2F1
	file.revision = revision
	file.path = strings.TrimSuffix(file.path, "/")
	parts := []string{file.owner, file.repo, file.revision, cmp.Or(file.path, "root")}
	if !ok || err != nil || slices.ContainsFunc(parts, isUnsafe) {
		return hubFile{}, fmt.Errorf("the model is %q, %w", ref, ErrReference)
	}
	return file, nil
}

// isUnsafe says whether a name cannot stand for a place in the cache on every system.
func isUnsafe(name string) bool {
	return name == "." || !fs.ValidPath(name) || !filepath.IsLocal(name) || strings.ContainsAny(name, `\:`)
}

// splitShort reads OWNER/REPO[@REVISION][/PATH].
func splitShort(ref string) (f hubFile) {
	var rest string
	f.owner, rest, _ = strings.Cut(ref, "/")
	f.repo, f.path, _ = strings.Cut(rest, "/")
	var hasRevision bool
	f.repo, f.revision, hasRevision = strings.Cut(f.repo, "@")
	if !hasRevision {
		f.revision = "main"
	}
	return f
}

// pageOnHub returns the escaped path of an address on Hugging Face, or on the mirror that HF_ENDPOINT names.
func pageOnHub(address string) (page string, ok bool) {
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil {
		return "", false
	}
	hosts := []string{"huggingface.co", "www.huggingface.co", "hf.co"}
	if mirror, err := url.Parse(os.Getenv("HF_ENDPOINT")); err == nil && mirror.Host != "" {
		hosts = append(hosts, mirror.Host)
	}
	return strings.Trim(u.EscapedPath(), "/"), slices.Contains(hosts, strings.ToLower(u.Host))
}

func isHubAddress(ref string) bool {
	_, ok := pageOnHub(ref)
	return ok
}

// splitAddress reads HOST/OWNER/REPO[/tree/REVISION[/PATH]], which for a file has blob or resolve in place of tree.
func splitAddress(address string) (hubFile, bool) {
	page, ok := pageOnHub(address)
	parts := strings.SplitN(page, "/", 5)
	if !ok || len(parts) < 2 || slices.Contains([]string{"datasets", "spaces", "collections"}, parts[0]) {
		return hubFile{}, false
	}
	f := hubFile{owner: parts[0], repo: parts[1], revision: "main"}
	if len(parts) == 2 {
		return f, true
	}
	if len(parts) == 3 || !slices.Contains([]string{"tree", "blob", "resolve"}, parts[2]) {
		return hubFile{}, false
	}
	f.revision = parts[3]
	var err error
	f.path, err = url.PathUnescape(strings.Join(parts[4:], ""))
	return f, err == nil
}

func (f hubFile) repository() string { return f.owner + "/" + f.repo }

// String returns the hf: reference.
func (f hubFile) String() string {
	ref := "hf:" + f.repository()
	if f.revision != "main" {
		ref += "@" + url.PathEscape(f.revision)
	}
	return path.Join(ref, f.path)
}

// at returns another path in the same revision.
func (f hubFile) at(elem ...string) hubFile {
	f.path = path.Join(elem...)
	return f
}

// repositoryDir returns the folder of our cache for all revisions of the repository.
func (f hubFile) repositoryDir(cache string) string {
	return filepath.Join(cache, "models", "hf", f.owner, f.repo)
}

func (f hubFile) revisionDir(cache string) string {
	return filepath.Join(f.repositoryDir(cache), url.QueryEscape(f.revision))
}

// inOurCache returns the place of a model. Each has its own folder, so that its companions are of the same commit.
func (f hubFile) inOurCache(cache string) string {
	return filepath.Join(f.revisionDir(cache), f.path+".d", path.Base(f.path))
}
