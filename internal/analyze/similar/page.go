package similar

import (
	"fmt"

	"ortrun/internal/base/text"
	"ortrun/internal/report/page"
	"ortrun/internal/result"
	"ortrun/internal/result/geom"
)

// Page returns the groups as thumbnails.
func (g Groups) Page() *page.Page {
	p := &page.Page{Title: "ortrun similar", Facts: []string{
		g.summary() + ".",
		"Each figure is the similarity to the first picture of its group. Click a thumbnail to open the file.",
	}}
	for i, group := range g.Groups {
		sheet := page.Sheet{Title: fmt.Sprint("Group ", i+1), Tiles: tiles(group.Members), Copies: group.Members[0].Box == nil}
		p.Sheets = append(p.Sheets, sheet)
	}
	return shortened(p)
}

// Page returns the matches as thumbnails.
func (a Answers) Page() *page.Page {
	p := &page.Page{Title: "ortrun search", Facts: []string{
		fmt.Sprintf("The best matches among %s, with their similarity to the query. Click a thumbnail to open the file.", text.Count(a.Embeddings, "embedding")),
	}}
	for _, answer := range a.Queries {
		sheet := page.Sheet{Title: answer.Query.title()}
		if answer.Query.Text == "" {
			query := answer.Query.tile("query")
			query.IsQuery = true
			sheet.Tiles = append(sheet.Tiles, query)
		}
		sheet.Tiles = append(sheet.Tiles, tiles(answer.Matches)...)
		if len(answer.Matches) == 0 {
			sheet.Note = "There is no match."
		}
		p.Sheets = append(p.Sheets, sheet)
	}
	return shortened(p)
}

func tiles(matches []Match) (tiles []*page.Tile) {
	for _, m := range matches {
		tiles = append(tiles, m.tile(fmt.Sprintf("%.3f", m.Similarity)))
	}
	return tiles
}

func (it Item) tile(heading string) *page.Tile {
	tile := &page.Tile{Path: result.UnescapeSource(it.Source), Frame: it.Place(), Heading: heading}
	if b := it.Box; b != nil {
		tile.Focus = geom.Box{X1: b.X1, Y1: b.Y1, X2: b.X2, Y2: b.Y2}
	}
	it.Box = nil
	tile.Name = it.title()
	return tile
}

// shortened leaves out what a page has no room for, and says so.
func shortened(p *page.Page) *page.Page {
	const mostInSheet = page.MostTiles / 6 // so that one chain does not hide all other groups
	room := page.MostTiles
	for i := range p.Sheets {
		sheet := &p.Sheets[i]
		if room == 0 {
			p.Warnings = append(p.Warnings, fmt.Sprintf("The page has room for only the first %d of %d lists. The printed output has them all.", i, len(p.Sheets)))
			p.Sheets = p.Sheets[:i]
			break
		}
		if shown := min(room, mostInSheet); len(sheet.Tiles) > shown {
			sheet.Note = fmt.Sprintf("These are the first %d of %d.", shown, len(sheet.Tiles))
			sheet.Tiles, sheet.Copies = sheet.Tiles[:shown], false
		}
		room -= len(sheet.Tiles)
	}
	return p
}
