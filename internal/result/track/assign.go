package track

import (
	"math"
	"slices"
)

// assign pairs rows with columns, each at most once, for the greatest total
// gain. It returns each row's column, or -1. A pair that gains nothing is not made.
//
// It is the Hungarian method by shortest augmenting paths. Each row has a column
// of its own, after the real ones, that stands for staying single.
func assign(rows, columns int, gain func(row, column int) float64) []int {
	type edge struct {
		column int
		cost   float64
	}
	edges := make([][]edge, rows)
	for r := range edges {
		for c := range columns {
			if g := gain(r, c); g > 0 {
				edges[r] = append(edges[r], edge{c, -g})
			}
		}
		edges[r] = append(edges[r], edge{columns + r, 0})
	}

	all := columns + rows
	columnOf, rowOf := slices.Repeat([]int{-1}, rows), slices.Repeat([]int{-1}, all)
	rowPrice, columnPrice := make([]float64, rows), make([]float64, all)
	distance, via, settled := make([]float64, all), make([]int, all), make([]bool, all)
	for start := range rows {
		for c := range distance {
			distance[c], settled[c] = math.Inf(1), false
		}
		// Dijkstra's search from start, through matched pairs, to a free column.
		end, reach := -1, 0.0
		for r := start; r >= 0; r = rowOf[end] {
			for _, e := range edges[r] {
				if d := reach + e.cost - rowPrice[r] - columnPrice[e.column]; !settled[e.column] && d < distance[e.column] {
					distance[e.column], via[e.column] = d, r
				}
			}
			reach = math.Inf(1)
			for c, d := range distance {
				if !settled[c] && d < reach {
					end, reach = c, d
				}
			}
			settled[end] = true
		}
		// New prices keep every edge's reduced cost at 0 or more.
		rowPrice[start] += reach
		for c, done := range settled {
			if done && c != end {
				rowPrice[rowOf[c]] += reach - distance[c]
				columnPrice[c] -= reach - distance[c]
			}
		}
		for c := end; c >= 0; {
			r := via[c]
			rowOf[c], columnOf[r], c = r, c, columnOf[r]
		}
	}
	for r, c := range columnOf {
		if c >= columns {
			columnOf[r] = -1
		}
	}
	return columnOf
}
