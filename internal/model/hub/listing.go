package hub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"

	"ortrun/internal/base/jsonread"
)

const maxListing = 32 << 20 // bytes of an answer from the hub's API

// ask reads a page of the hub's API about f's repository.
func (h *hubClient) ask(ctx context.Context, f hubFile, page string, answer any) error {
	r, err := h.request("/api/models" + escaped(f.repository()) + page)
	if err != nil {
		return err
	}
	return h.retry(ctx, func() error {
		response, err := r.get(ctx, 0)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		data, err := io.ReadAll(io.LimitReader(response.Body, maxListing))
		if err != nil {
			return err
		}
		if err := jsonread.Unmarshal(data, answer); err != nil {
			return fmt.Errorf("the hub's answer: %w", err)
		}
		return nil
	})
}

// list returns the files in a folder of a repository, at any depth, and the commit that has them.
func (h *hubClient) list(ctx context.Context, folder hubFile) (p place, commit string, err error) {
	var info struct {
		Commit string `json:"sha"`
		Files  []struct {
			Path string `json:"rfilename"`
		} `json:"siblings"`
	}
	if err := h.ask(ctx, folder, "/revision/"+url.PathEscape(folder.revision), &info); err != nil {
		return p, "", fmt.Errorf("cannot list the files of %s: %w", h.name, err)
	}
	p = place{name: folder.String(), python: folder.repository()}
	p.ref = func(file string) string { return folder.at(folder.path, file).String() }
	prefix := strings.TrimPrefix(folder.path+"/", "/")
	for _, file := range info.Files {
		if within, ok := strings.CutPrefix(file.Path, prefix); ok && !isUnsafe(within) {
			p.files = append(p.files, within)
		}
	}
	return p, info.Commit, nil
}

// chooseIn returns the model that a folder of a repository stands for.
func (h *hubClient) chooseIn(ctx context.Context, folder hubFile) (hubFile, error) {
	p, commit, err := h.list(ctx, folder)
	if err != nil {
		return hubFile{}, err
	}
	file, err := p.choose()
	if !errors.Is(err, errPickle) {
		return folder.at(folder.path, file), err
	}
	converted, found := h.findConversion(ctx, folder, commit)
	if !found {
		return hubFile{}, err
	}
	p, _, err = h.list(ctx, converted)
	if err != nil {
		return hubFile{}, err
	}
	file, err = p.choose()
	return converted.at(converted.path, file), err
}

// conversionBot is Hugging Face's account that offers each pickle as safetensors, in a pull request.
const conversionBot = "SFconvertbot"

// findConversion returns the folder in such a pull request. As in transformers, it counts only if it is
// the bot's own, and is one commit on top of the given one. A mirror may not answer these questions at all.
func (h *hubClient) findConversion(ctx context.Context, folder hubFile, commit string) (hubFile, bool) {
	var page struct {
		Discussions []struct {
			Number        int  `json:"num"`
			IsPullRequest bool `json:"isPullRequest"`
			Author        struct {
				Name string `json:"name"`
			} `json:"author"`
		} `json:"discussions"`
	}
	if h.ask(ctx, folder, "/discussions?type=pull_request&status=open&author="+conversionBot, &page) != nil {
		return hubFile{}, false
	}
	for _, d := range page.Discussions {
		if !d.IsPullRequest || d.Author.Name != conversionBot {
			continue
		}
		folder.revision = fmt.Sprintf("refs/pr/%d", d.Number)
		var history []struct {
			Commit string `json:"id"`
		}
		err := h.ask(ctx, folder, "/commits/"+url.PathEscape(folder.revision), &history)
		if err == nil && len(history) > 1 && history[1].Commit == commit {
			return folder, true
		}
	}
	return hubFile{}, false
}
