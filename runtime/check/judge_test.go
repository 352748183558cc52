package check

import (
	"strings"
	"testing"
	"time"
)

func TestWrongTimeUnit(t *testing.T) {
	now := time.Date(2026, 3, 2, 0, 0, 0, 0, time.UTC)
	for _, given := range timeUnits {
		for _, configured := range timeUnits {
			micros := float64(now.UnixMicro()) * float64(configured.size) / float64(given.size)
			if micros > 9e18 { // which the mapping refuses
				continue
			}
			advice := WrongTimeUnit(int64(micros), configured.size, now)
			if (advice == "") != (given == configured) || advice != "" && !strings.HasSuffix(advice, "set timestampTimeUnit: "+given.name) {
				t.Errorf("%s read as %s: %q", given.name, configured.name, advice)
			}
		}
	}
	for _, version := range []int64{-5, 0, 7, 1_000_000} {
		if advice := WrongTimeUnit(version, time.Microsecond, now); advice != "" {
			t.Errorf("%d: %s", version, advice)
		}
	}
}

func TestNearestTopic(t *testing.T) {
	for _, c := range []struct {
		missing, existing, nearest string
		slip                       bool
	}{
		{"ordres", "orders", "orders", true},
		{"Orders", "orders", "orders", true},
		{"acme/shop/order", "acme/shop/orders", "acme/shop/orders", true},
		{"orders-v2", "orders-v1", "orders-v1", false},
		{"orders-new", "orders-old", "orders-old", false},
		{"persistent://acme/shop/carts", "persistent://acme/shop/stock", "", false},
	} {
		if nearest, slip := NearestTopic(c.missing, []string{"unrelated", c.existing}); nearest != c.nearest || slip != c.slip {
			t.Errorf("%s gave %q, %t", c.missing, nearest, slip)
		}
	}
}
