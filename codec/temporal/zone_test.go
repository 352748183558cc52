package temporal

import (
	"strings"
	"testing"
	"time"
)

func TestParseZone(t *testing.T) {
	const unknown = "!unknown time zone"
	july := time.Date(2021, time.July, 1, 0, 0, 0, 0, time.UTC)
	for name, want := range map[string]string{
		"UTC": "0s", "z": "0s", "GMT": "0s", "  europe/berlin  ": "2h0m0s", "+05:30": "5h30m0s", "-0330": "-3h30m0s",
		"UTC+2": "2h0m0s", "Etc/GMT+2": "-2h0m0s", "PST": "-7h0m0s", "EST": "-5h0m0s", "IST": "5h30m0s",
		"": unknown, "Local": unknown, "Europe": unknown, "Europe/Berlinn": unknown, "+19:00": unknown, "UTC+": unknown,
		"+02:60": unknown, "posix/Europe/Berlin": unknown, "zone.tab": unknown,
	} {
		var got string
		zone, err := ParseZone(name)
		if err == nil {
			got = offsetAt(july, zone).String()
		}
		check(t, name, got, err, want)
	}
}

func TestEveryListedZoneLoads(t *testing.T) {
	ids := strings.Fields(regionList)
	for _, id := range shortIDs {
		ids = append(ids, id)
	}
	for id := range namedZones {
		if id != "" {
			ids = append(ids, id)
		}
	}
	for _, id := range ids {
		if _, err := ParseZone(id); err != nil {
			t.Error(err)
		}
	}
}
