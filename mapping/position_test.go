package mapping

import "testing"

func TestOffsetRisesOrFails(t *testing.T) {
	last := int64(-1)
	for _, id := range []MessageID{{0, 0, -1}, {0, 1, 0}, {0, 1, 1}, {0, 1, 1<<14 - 1}, {0, 2, -1}, {0, 1<<24 - 1, 5}, {1, 0, 0}, {1<<25 - 1, 1<<24 - 1, 1<<14 - 1}} {
		if id.Offset() <= last {
			t.Errorf("%s gives %d, after %d", id, id.Offset(), last)
		}
		last = id.Offset()
	}
	for id, want := range map[MessageID]int64{{-1, 1 << 40, -1}: 1 << 40, {1 << 25, 0, 0}: -1, {0, 1 << 24, 0}: -1, {0, 0, 1 << 14}: -1} {
		if id.Offset() != want {
			t.Errorf("%s gives %d, want %d", id, id.Offset(), want)
		}
	}
}
