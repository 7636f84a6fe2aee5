package hub

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"ortrun/internal/base/hint"
	"ortrun/internal/base/text"
)

// This file reads the environment as Hugging Face's own client does, so that a
// machine that is set up for one is set up for the other.

const maxTokenFile = 1 << 20

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "ON", "YES", "TRUE"}, strings.ToUpper(value))
}

// hubOffline returns the variable that forbids requests to Hugging Face, or "".
func hubOffline() string {
	for _, name := range []string{"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"} {
		value := os.Getenv(name)
		switch {
		case isTrue(value):
			return name
		case value != "":
			return ""
		}
	}
	return ""
}

// findToken returns the user's access token, or "" if there is none to send.
func findToken() (string, error) {
	if isTrue(os.Getenv("HF_HUB_DISABLE_IMPLICIT_TOKEN")) {
		return "", nil
	}
	if token := cleanToken(cmp.Or(os.Getenv("HF_TOKEN"), os.Getenv("HUGGING_FACE_HUB_TOKEN"))); token != "" {
		return token, nil
	}
	path := tokenPath()
	if path == "" {
		return "", nil
	}
	data, err := text.ReadFile(path, maxTokenFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("cannot read your Hugging Face token: %w", err)
	}
	return cleanToken(string(data)), nil
}

func cleanToken(token string) string {
	return strings.TrimSpace(strings.NewReplacer("\r", "", "\n", "").Replace(token))
}

// tokenPath returns the file that 'hf auth login' writes, or "".
func tokenPath() string { return expand(cmp.Or(os.Getenv("HF_TOKEN_PATH"), hubHome()+"/token")) }

// hubHome returns the folder of Hugging Face's own client, for [expand]. It is under .cache on every system.
func hubHome() string {
	return cmp.Or(os.Getenv("HF_HOME"), cmp.Or(os.Getenv("XDG_CACHE_HOME"), "~/.cache")+"/huggingface")
}

// expand replaces variables and ~ in a path. It returns "" if the home folder is needed and unknown.
func expand(path string) string {
	if rest, ok := strings.CutPrefix(filepath.ToSlash(path), "~/"); ok {
		user, err := os.UserHomeDir()
		if err != nil {
			return ""
		}
		path = filepath.Join(user, rest)
	}
	return os.ExpandEnv(path)
}

// accessHint says what to try when Hugging Face refuses a request.
func accessHint(err error, token string) error {
	if token != "" {
		return hint.With(err, "check the repository's name, and that your token (HF_TOKEN, or that of 'hf auth login') is valid and has access to it")
	}
	return hint.With(err, "check the repository's name; for a private or gated one, set HF_TOKEN or run 'hf auth login'")
}
