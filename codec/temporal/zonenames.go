package temporal

import (
	"fmt"
	"strings"
	"sync"
	"time"
)

// A zoneName is a name such as PST or Central European Summer Time. As in Java, it stands for a
// region, so PST in July is read as Pacific daylight time.
type zoneName struct {
	text         string
	abbreviation string  // as the tz database spells it
	region       *region // nil if the name has no usual meaning
}

// namedZones lists, for each region, groups of names: an abbreviation and then its synonyms.
var namedZones = map[string]string{
	"Etc/UTC":                        "UTC|Coordinated Universal Time|Greenwich Mean Time",
	"America/St_Johns":               "NST|Newfoundland Standard Time,NDT|Newfoundland Daylight Time",
	"America/Halifax":                "AST|Atlantic Standard Time,ADT|Atlantic Daylight Time",
	"America/New_York":               "EST|Eastern Standard Time,EDT|Eastern Daylight Time,ET|Eastern Time",
	"America/Chicago":                "CST|Central Standard Time,CDT|Central Daylight Time,CT|Central Time",
	"America/Denver":                 "MST|Mountain Standard Time,MDT|Mountain Daylight Time,MT|Mountain Time",
	"America/Los_Angeles":            "PST|Pacific Standard Time,PDT|Pacific Daylight Time,PT|Pacific Time",
	"America/Juneau":                 "AKST|Alaska Standard Time,AKDT|Alaska Daylight Time",
	"Pacific/Honolulu":               "HST|Hawaii Standard Time|Hawaii-Aleutian Standard Time",
	"America/Bogota":                 "COT|Colombia Standard Time",
	"America/Lima":                   "PET|Peru Standard Time",
	"America/Santiago":               "CLT|Chile Standard Time,CLST|Chile Summer Time",
	"America/Sao_Paulo":              "BRT|Brasilia Standard Time,BRST|Brasilia Summer Time",
	"America/Argentina/Buenos_Aires": "ART|Argentina Standard Time",
	"Europe/London":                  "BST|British Summer Time",
	"Europe/Dublin":                  "Irish Standard Time",
	"Atlantic/Canary":                "WET|WEZ|Western European Standard Time|Western European Time,WEST|WESZ|Western European Summer Time",
	"Europe/Paris":                   "CET|MET|MEZ|Central European Standard Time|Central European Time,CEST|MEST|MESZ|Central European Summer Time",
	"Europe/Bucharest":               "EET|OEZ|Eastern European Standard Time|Eastern European Time,EEST|OESZ|Eastern European Summer Time",
	"Europe/Moscow":                  "MSK|Moscow Standard Time",
	"Europe/Istanbul":                "TRT|Turkey Time",
	"Africa/Lagos":                   "WAT|West Africa Standard Time",
	"Africa/Maputo":                  "CAT|Central Africa Time",
	"Africa/Nairobi":                 "EAT|East Africa Time",
	"Africa/Johannesburg":            "SAST|South Africa Standard Time",
	"Asia/Jerusalem":                 "Israel Standard Time,IDT|Israel Daylight Time",
	"Asia/Dubai":                     "GST|Gulf Standard Time",
	"Asia/Karachi":                   "PKT|Pakistan Standard Time",
	"Asia/Kolkata":                   "India Standard Time",
	"Asia/Kathmandu":                 "NPT|Nepal Time",
	"Asia/Bangkok":                   "ICT|Indochina Time",
	"Asia/Jakarta":                   "WIB|Western Indonesia Time",
	"Asia/Singapore":                 "SGT|Singapore Standard Time",
	"Asia/Hong_Kong":                 "HKT|Hong Kong Standard Time",
	"Asia/Shanghai":                  "China Standard Time",
	"Asia/Manila":                    "PHT|Philippine Standard Time",
	"Asia/Seoul":                     "KST|Korean Standard Time",
	"Asia/Tokyo":                     "JST|Japan Standard Time",
	"Australia/Perth":                "AWST|Australian Western Standard Time",
	"Australia/Adelaide":             "ACST|Australian Central Standard Time,ACDT|Australian Central Daylight Time",
	"Australia/Sydney":               "AEST|Australian Eastern Standard Time,AEDT|Australian Eastern Daylight Time",
	"Pacific/Auckland":               "NZST|New Zealand Standard Time,NZDT|New Zealand Daylight Time",
	"":                               "IST", // India, Ireland or Israel
}

// zoneNames holds every name by its text in lower case.
var zoneNames = sync.OnceValue(func() map[string]*zoneName {
	byText := make(map[string]*zoneName)
	for id, groups := range namedZones {
		for group := range strings.SplitSeq(groups, ",") {
			texts := strings.Split(group, "|")
			for _, text := range texts {
				byText[strings.ToLower(text)] = &zoneName{text, texts[0], regions()[strings.ToLower(id)]}
			}
		}
	}
	return byText
})

// instant reads wall in the named zone. Abbreviations are not unique, so one that home is using at
// that time means home: CST is China's where home is Asia/Shanghai.
func (n *zoneName) instant(wall time.Time, home *time.Location) (time.Time, error) {
	if home != time.UTC && n.text == n.abbreviation {
		if t, ok := n.inUse(wall, home); ok {
			return t, nil
		}
	}
	if n.region == nil {
		return time.Time{}, fmt.Errorf("%s names several zones; set timeZone to the region that is meant", n.text)
	}
	location, err := n.region.load()
	if err != nil {
		return time.Time{}, err
	}
	t, _ := n.inUse(wall, location)
	return t, nil
}

// inUse reads wall in zone, and reports whether the zone had this name then. In an overlap, the
// name decides which of the two instants is meant.
func (n *zoneName) inUse(wall time.Time, zone *time.Location) (time.Time, bool) {
	first := InZone(wall, zone)
	if name, _ := first.In(zone).Zone(); name == n.abbreviation {
		return first, true
	}
	later := offsetAt(wall.Add(day), zone)
	second := wall.Add(-later)
	if name, _ := second.In(zone).Zone(); name == n.abbreviation && offsetAt(second, zone) == later {
		return second, true
	}
	return first, false
}
