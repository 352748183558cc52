package sink

import (
	"math/rand/v2"
	"testing"
)

// Some rounds put thousands of records into one millisecond, so that they spill into the next.
func TestDeleteOfManyRowsIsTimedBetweenItsNeighbours(t *testing.T) {
	const partitions, rows = 3, 4
	for seed := range uint64(40) {
		random, ties, l := rand.New(rand.NewPCG(seed, 0)), newTieTable(), &ledger{id: 1}
		var written [partitions][rows]int64
		millis, perMilli := int64(1000), []int{3, 50, 8000}[seed%3]
		for range 10_000 {
			if random.IntN(perMilli) == 0 {
				millis++
			}
			l.taken++
			partition, row := random.Uint64N(partitions), random.Uint64N(rows)
			covered, at := written[partition][row:row+1], int64(0)
			if random.IntN(8) == 0 {
				covered, at = written[partition][:], ties.fence(l, partition, millis)
			} else {
				at = ties.raise(l, partition*rows+row, func() uint64 { return partition }, millis)
			}
			for i, earlier := range covered {
				if covered[i] = at; at <= earlier || at < millis*microsPerMilli {
					t.Fatalf("seed %d: record %d, of millisecond %d, is timed %d after one at %d", seed, l.taken, millis, at, earlier)
				}
			}
			if perMilli == 3 && at/microsPerMilli != millis {
				t.Fatalf("seed %d: a record of millisecond %d is timed %d", seed, millis, at)
			}
		}
	}
}
