package temporal

import (
	_ "embed" // for regions.txt
	"fmt"
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // so that regions work on a host without zone files
)

// regionList names every zone in Go's lib/time/zoneinfo.zip. time.LoadLocation treats its argument
// as a file path, so it is only ever given a name from this list.
//
//go:embed regions.txt
var regionList string

// A region is a zone of the tz database, loaded on first use.
type region struct {
	id   string
	load func() (*time.Location, error)
}

// regions holds every region by its id in lower case.
var regions = sync.OnceValue(func() map[string]*region {
	byID := make(map[string]*region)
	for id := range strings.FieldsSeq(regionList) {
		byID[strings.ToLower(id)] = &region{id, sync.OnceValues(func() (*time.Location, error) { return time.LoadLocation(id) })}
	}
	return byID
})

// shortIDs is Java's ZoneId.SHORT_IDS, less EST, HST and MST, which are regions too.
var shortIDs = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
	"ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka",
	"CAT": "Africa/Harare", "CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai",
	"EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis",
	"IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan",
	"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
	"PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
}

// ParseZone returns the zone with a region id (Europe/Berlin), an offset (+02:00, UTC+2, Z) or
// one of Java's three-letter ids, in any letter case.
func ParseZone(name string) (*time.Location, error) {
	id := strings.TrimSpace(name)
	if long, ok := shortIDs[strings.ToUpper(id)]; ok {
		id = long
	}
	s := scanner{text: []byte(id)}
	if zone, end := s.zone(0, false); end == len(id) {
		switch {
		case zone.region != nil:
			return zone.region.load()
		case zone.offset == 0:
			return time.UTC, nil
		}
		return time.FixedZone(strings.ToUpper(id), zone.offset), nil
	}
	return nil, fmt.Errorf("unknown time zone %.60q; use a region such as Europe/Berlin, an offset such as +02:00, or UTC", name)
}

// InZone returns the instant at which clocks in zone show the UTC fields of wall. As in Java, a
// time in a gap moves forward by the length of the gap, and one in an overlap takes the earlier
// instant. The result is in UTC.
func InZone(wall time.Time, zone *time.Location) time.Time {
	if zone == time.UTC {
		return wall.UTC()
	}
	before := offsetAt(wall.Add(-day), zone)
	if after := offsetAt(wall.Add(-before), zone); after != before && offsetAt(wall.Add(-after), zone) == after {
		return wall.Add(-after).UTC()
	}
	return wall.Add(-before).UTC()
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}

// A writtenZone is a zone as the input gave it: a name, a region, or else a fixed offset.
type writtenZone struct {
	name   *zoneName
	region *region
	offset int // seconds east of Greenwich
}

// instant reads wall in the zone. home is the zone that the format was configured with.
func (z writtenZone) instant(wall time.Time, home *time.Location) (time.Time, error) {
	switch {
	case z.name != nil:
		return z.name.instant(wall, home)
	case z.region == nil:
		return wall.Add(-time.Duration(z.offset) * time.Second), nil
	}
	location, err := z.region.load()
	if err != nil {
		return time.Time{}, err
	}
	return InZone(wall, location), nil
}

// zone scans the longest offset, region id or, if names is set, zone name at i.
func (s *scanner) zone(i int, names bool) (writtenZone, int) {
	offset, offsetEnd := s.prefixedOffset(i)
	var buffer [48]byte // longer than any id or name
	candidate := buffer[:copy(buffer[:], s.text[i:])]
	for j, c := range candidate {
		candidate[j] = lower(c)
	}
	for n := len(candidate); n > 0 && i+n > offsetEnd; n-- {
		if name := zoneNames()[string(candidate[:n])]; names && name != nil && s.hasText(i, name.text) {
			return writtenZone{name: name}, i + n
		}
		if region := regions()[string(candidate[:n])]; region != nil && s.hasText(i, region.id) {
			return writtenZone{region: region}, i + n
		}
	}
	return writtenZone{offset: offset}, offsetEnd
}

// prefixedOffset scans Z, +02:00, UTC, GMT+2 and the like.
func (s *scanner) prefixedOffset(i int) (seconds, next int) {
	for _, prefix := range [...]string{"UTC", "GMT", "UT"} {
		if s.hasText(i, prefix) {
			i += len(prefix)
			if seconds, next = s.offset(i, offsetStyle{anySeparator: true, shortHour: true, most: 3}); next == failed {
				return 0, i
			}
			return seconds, next
		}
	}
	return s.offset(i, offsetStyle{zero: "Z", anySeparator: true, shortHour: true, most: 3})
}
