package tokenizer

import (
	"errors"
	"slices"
	"unicode/utf8"
)

// unigram cuts a word into the tokens whose scores have the highest sum.
type unigram struct {
	vocabulary
	longest      int // token, in bytes
	unknownID    int32
	unknownScore float64
	byteFallback bool
}

// unknownPenalty is how far SentencePiece scores an unknown character below the rarest token.
const unknownPenalty = 10

func newUnigram(s *modelSpec) (*unigram, error) {
	scores := s.Vocabulary.scores
	if s.UnknownID == nil || *s.UnknownID < 0 || int(*s.UnknownID) >= len(scores) {
		return nil, errors.New("unk_id is not the id of a token with a score")
	}
	u := &unigram{
		vocabulary: s.Vocabulary, unknownID: *s.UnknownID,
		unknownScore: slices.Min(scores) - unknownPenalty, byteFallback: s.ByteFallback,
	}
	for token := range u.ids {
		u.longest = max(u.longest, len(token))
	}
	return u, nil
}

// A path is the best way to cut the start of a word, known by its last token.
type path struct {
	found bool
	score float64
	start int // of the last token
	id    int32
}

// bestPaths returns the best path that ends at each byte of word (Viterbi's algorithm).
func (u *unigram) bestPaths(word string) []path {
	paths := make([]path, len(word)+1)
	offer := func(start, end int, id int32, score float64) {
		score += paths[start].score
		if !paths[end].found || score > paths[end].score {
			paths[end] = path{true, score, start, id}
		}
	}
	for start := range word {
		for end := start + 1; end <= min(len(word), start+u.longest); end++ {
			if id, ok := u.ids[word[start:end]]; ok {
				offer(start, end, id, u.scores[id])
			}
		}
		_, size := utf8.DecodeRuneInString(word[start:])
		if _, ok := u.ids[word[start:start+size]]; !ok {
			offer(start, start+size, u.unknownID, u.unknownScore)
		}
	}
	return paths
}

func (u *unigram) appendIDs(ids []int64, word string) []int64 {
	paths := u.bestPaths(word)
	var tokens []string // from the last to the first
	for end := len(word); end > 0; {
		start := paths[end].start
		// Unknown characters in a row make one token.
		for paths[end].id == u.unknownID && start > 0 && paths[start].id == u.unknownID {
			start = paths[start].start
		}
		tokens = append(tokens, word[start:end])
		end = start
	}
	for _, token := range slices.Backward(tokens) {
		ids = u.appendToken(ids, token)
	}
	return ids
}

func (u *unigram) appendToken(ids []int64, token string) []int64 {
	if id, ok := u.ids[token]; ok {
		return append(ids, int64(id))
	}
	var spelled []string
	if u.byteFallback {
		spelled = byteTokens(u.ids, token)
	}
	if spelled == nil {
		return append(ids, int64(u.unknownID))
	}
	for _, name := range spelled {
		ids = append(ids, int64(u.ids[name]))
	}
	return ids
}
