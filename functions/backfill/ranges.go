package backfill

import (
	"cmp"
	"math"
	"slices"
)

// A Range is the Murmur3 tokens above After, up to and including Last. It does not wrap.
type Range struct {
	After int64 `json:"after"`
	Last  int64 `json:"last"`
}

// WholeRing holds every partition, as none has the lowest token.
var WholeRing = Range{math.MinInt64, math.MaxInt64}

func (r Range) width() uint64 { return uint64(r.Last - r.After) }

// Ranges is a set of tokens: ranges in order, none empty and no two touching.
type Ranges []Range

// Union returns the tokens that are in either. Those two need not be in order.
func (rs Ranges) Union(other Ranges) (union Ranges) {
	all := slices.Concat(rs, other)
	slices.SortFunc(all, func(a, b Range) int { return cmp.Compare(a.After, b.After) })
	for _, r := range all {
		switch last := len(union) - 1; {
		case r.After >= r.Last:
		case last >= 0 && r.After <= union[last].Last:
			union[last].Last = max(union[last].Last, r.Last)
		default:
			union = append(union, r)
		}
	}
	return union
}

// minus returns the tokens that are not in other.
func (rs Ranges) minus(other Ranges) (rest Ranges) {
	for _, r := range rs {
		for len(other) > 0 && other[0].Last <= r.After {
			other = other[1:]
		}
		for _, cut := range other {
			if cut.After >= r.Last {
				break
			}
			if cut.After > r.After {
				rest = append(rest, Range{r.After, cut.After})
			}
			r.After = cut.Last
		}
		if r.After < r.Last {
			rest = append(rest, r)
		}
	}
	return rest
}

// cut divides the tokens into ranges of which none is much more than one part in so many. They may touch.
func (rs Ranges) cut(parts uint64) (pieces []Range) {
	most := rs.width()/parts + 1
	for _, r := range rs {
		for ; r.width() > most; r.After += int64(most) {
			pieces = append(pieces, Range{r.After, r.After + int64(most)})
		}
		pieces = append(pieces, r)
	}
	return pieces
}

func (rs Ranges) width() (width uint64) {
	for _, r := range rs {
		width += r.width()
	}
	return width
}

// share returns the part of the ring that the tokens make up, from 0 to 1.
func (rs Ranges) share() float64 { return float64(rs.width()) / math.MaxUint64 }
