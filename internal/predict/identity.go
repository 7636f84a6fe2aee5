package predict

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"ortrun/internal/base/filehash"
)

// Identity gives the hash of a model's files, and how the model is read. Its names and
// values are a stored format.
func (m Model) Identity() (map[string]string, error) {
	sum, err := filehash.Sum(m.Files()...)
	if err != nil {
		return nil, err
	}
	identity := map[string]string{"model": "sha256:" + sum}
	for _, s := range m.Spec.Settings() {
		identity[s.Key] = fmt.Sprint(s.Value)
		if s.Key == "labels" {
			identity[s.Key] = fmt.Sprintf("sha256:%x", sha256.Sum256(fmt.Appendf(nil, "%q", s.Value)))
		}
	}
	if len(m.Texts) > 0 { // the hash comes first, since a message shows only the start
		quoted := fmt.Sprintf("%q", m.Texts)
		identity["--prompt"] = fmt.Sprintf("%.8x %.200s", sha256.Sum256([]byte(quoted)), strings.Join(m.Texts, "; "))
	}
	if m.Examples != nil {
		identity["examples"] = m.Examples.Sum()
	}
	return identity, nil
}

// embedderKeys are the parts of the identity that change an embedding. Stored
// embeddings have a fingerprint of these, so the list must not change.
var embedderKeys = []string{"model", "imgsz", "resize", "resize_to", "filter", "crop", "bgr", "scale", "mean", "std", "output", "pooling"}

// Embedder returns the fingerprint that this model's embeddings carry. Only those with
// the same one can be compared.
func (m Model) Embedder() (string, error) {
	identity, err := m.Identity()
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	for _, key := range embedderKeys {
		fmt.Fprintln(hash, key, identity[key])
	}
	return fmt.Sprintf("%.6x", hash.Sum(nil)), nil
}
