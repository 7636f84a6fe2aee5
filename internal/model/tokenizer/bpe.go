package tokenizer

import (
	"cmp"
	"container/heap"
	"fmt"
	"unicode/utf8"
)

// bpe is byte-pair encoding. A word starts as one token for each character, and the
// two neighbours whose merge has the best rank are joined until no merge applies.
type bpe struct {
	ids          map[string]int32
	unknown      *string
	fuseUnknown  bool
	byteFallback bool
	wordSuffix   string

	// Merges are filed under the token that they make, which costs one look-up for
	// each when they are loaded. A map of pairs would cost three and an insertion.
	merges    []merge // by rank
	lastMerge []int32 // by id: 1 + the rank of the last merge that makes it, or 0
}

type merge struct {
	leftSize int32 // in bytes
	previous int32 // as in lastMerge, the merge before this one that makes the same token
}

// maxID is far above any real vocabulary, and bounds the memory that a damaged one takes.
const maxID = 1 << 24

func newBPE(s *modelSpec) (*bpe, error) {
	switch {
	case s.SubwordPrefix != "":
		return nil, unsupported("BPE with", "continuing_subword_prefix")
	case s.Dropout != 0:
		return nil, unsupported("BPE with", "dropout")
	case s.IgnoreMerges:
		return nil, unsupported("BPE with", "ignore_merges")
	}
	b := &bpe{
		ids: s.Vocabulary.ids, unknown: s.UnknownToken, fuseUnknown: s.FuseUnknown,
		byteFallback: s.ByteFallback, wordSuffix: s.WordSuffix,
	}
	if b.unknown != nil && !b.has(*b.unknown) {
		return nil, fmt.Errorf("the vocabulary lacks the unknown token %q", *b.unknown)
	}
	var highest int32
	for token, id := range b.ids {
		if id < 0 || id >= maxID {
			return nil, fmt.Errorf("the token %q has the id %d, which is not between 0 and %d", token, id, maxID-1)
		}
		highest = max(highest, id)
	}
	b.lastMerge = make([]int32, highest+1)
	b.merges = make([]merge, len(s.Merges.ends)/2)
	var start int32
	for rank := range b.merges {
		middle, end := s.Merges.ends[2*rank], s.Merges.ends[2*rank+1]
		joined := s.Merges.text[start:end]
		id, ok := b.ids[string(joined)]
		if !ok {
			return nil, fmt.Errorf("merge %d makes the token %q, which the vocabulary lacks", rank+1, joined)
		}
		b.merges[rank] = merge{leftSize: middle - start, previous: b.lastMerge[id]}
		b.lastMerge[id] = int32(rank + 1)
		start = end
	}
	return b, nil
}

func (b *bpe) has(token string) bool {
	_, ok := b.ids[token]
	return ok
}

func (b *bpe) rank(left, right string) (int32, bool) {
	id, ok := b.ids[left+right]
	if !ok {
		return 0, false
	}
	for n := b.lastMerge[id]; n != 0; n = b.merges[n-1].previous {
		if int(b.merges[n-1].leftSize) == len(left) {
			return n - 1, true
		}
	}
	return 0, false
}

// characters returns the tokens that a word starts as.
func (b *bpe) characters(word string) []string {
	var tokens []string
	afterUnknown := false
	for word != "" {
		_, size := utf8.DecodeRuneInString(word)
		token := word[:size]
		word = word[size:]
		if word == "" {
			token += b.wordSuffix
		}
		var known []string
		if b.has(token) {
			known = []string{token}
		} else if b.byteFallback {
			known = byteTokens(b.ids, token)
		}
		tokens = append(tokens, known...)
		fused := b.fuseUnknown && afterUnknown
		afterUnknown = known == nil
		if afterUnknown && b.unknown != nil && !fused {
			tokens = append(tokens, *b.unknown)
		}
	}
	return tokens
}

// A symbol is a token in a linked list. One that was joined to its left neighbour is empty.
type symbol struct {
	token          string
	previous, next int
}

func (b *bpe) appendIDs(ids []int64, word string) []int64 {
	tokens := b.characters(word)
	symbols := make([]symbol, len(tokens))
	for i, token := range tokens {
		symbols[i] = symbol{token, i - 1, i + 1}
	}
	rankAt := func(i int) (int32, bool) {
		if i < 0 || symbols[i].token == "" || symbols[i].next == len(symbols) {
			return 0, false
		}
		return b.rank(symbols[i].token, symbols[symbols[i].next].token)
	}
	var queue candidates
	offer := func(i int) {
		if rank, ok := rankAt(i); ok {
			heap.Push(&queue, candidate{rank, i})
		}
	}
	for i := range symbols {
		offer(i)
	}
	for len(queue) > 0 {
		best := heap.Pop(&queue).(candidate)
		if rank, ok := rankAt(best.left); !ok || rank != best.rank {
			continue // one of the two has since been joined to another
		}
		left := &symbols[best.left]
		right := &symbols[left.next]
		left.token += right.token
		left.next = right.next
		right.token = ""
		if left.next < len(symbols) {
			symbols[left.next].previous = best.left
		}
		offer(left.previous)
		offer(best.left)
	}
	for i := 0; i < len(symbols); i = symbols[i].next {
		ids = append(ids, int64(b.ids[symbols[i].token]))
	}
	return ids
}

type candidate struct {
	rank int32
	left int // the index of a symbol
}

// candidates is a heap, with the best rank first and the leftmost among equals.
type candidates []candidate

func (c candidates) Len() int      { return len(c) }
func (c candidates) Swap(i, j int) { c[i], c[j] = c[j], c[i] }
func (c *candidates) Push(x any)   { *c = append(*c, x.(candidate)) }

func (c candidates) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(c[i].rank, c[j].rank), cmp.Compare(c[i].left, c[j].left)) < 0
}

func (c *candidates) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}
