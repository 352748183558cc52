package temporal

import (
	"maps"
	"slices"
	"testing"
	"time"

	"cqlflow/codec/locale"
	"cqlflow/internal/allocation"
)

// FuzzFormat checks that an instant agrees with the date and time that the same text gives, that
// the shortcut for timestamps agrees with the grammar, and that RFC 3339 is read as Go reads it.
func FuzzFormat(f *testing.F) {
	for _, name := range slices.Sorted(maps.Keys(predefined)) {
		f.Add(name, uint8(0), []byte(predefined[name].example))
	}
	for i, seed := range [][2]string{
		{"yyyy-MM-dd['T'HH:mm[:ss[.SSS]]][XXX]", "2024-02-29T24:00:00.000+05:30"},
		{"EEEE, d. MMMM y G h:mm a VV", "Sonntag, 31. März 2024 n. Chr. 2:30 AM Europe/Berlin"},
		{"uuuuDDDHmmssn z", "2024060930001 PST"}, {"yy ppd LLL e A O", "24  1 Mar 6 5000 GMT+8"},
		{"y-M-d N xxxxx''", "-5-1-1 86399999999999 -18:00:00'"}, {"UNITS_SINCE_EPOCH", "-1,500"}, {"CQL_TIMESTAMP", "1e999999999"},
	} {
		f.Add(seed[0], uint8(i%2), []byte(seed[1]))
	}
	var settings []*Format
	for _, spec := range []string{";en_US;UTC", ";de_DE;Europe/Berlin", ";ja;Australia/Lord_Howe", ";ru;-03:30"} {
		settings = append(settings, mustCompile(f, cqlTimestamp+spec))
	}
	iso := mustCompile(f, "ISO_OFFSET_DATE_TIME")
	f.Fuzz(func(t *testing.T, pattern string, choice uint8, text []byte) {
		fast := settings[int(choice)%len(settings)]
		allocation.AtMost(t, 4<<20+len(pattern)<<4, func() { checkParts(t, pattern, fast.locale, fast.zone, text) })

		slow := *fast
		slow.name = "the grammar alone"
		got, err := fast.Instant(text)
		if want, wantErr := slow.Instant(text); !got.Equal(want) || (err == nil) != (wantErr == nil) {
			t.Fatalf("the shortcut gave %v, %v, and the grammar %v, %v", got, err, want, wantErr)
		}
		got, err = iso.InstantByFormat(text)
		if want, wantErr := time.Parse(time.RFC3339Nano, string(text)); err == nil && wantErr == nil && !got.Equal(want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func checkParts(t *testing.T, pattern string, l *locale.Locale, zone *time.Location, text []byte) {
	format, err := ParseFormat(pattern, l, zone, time.Millisecond)
	if err != nil {
		return
	}
	days, dateErr := format.Date(text)
	nanos, clockErr := format.TimeOfDay(text)
	if nanos < 0 || nanos >= int64(24*time.Hour) {
		t.Fatalf("the time of day is %d ns", nanos)
	}
	instant, err := format.InstantByFormat(text)
	if err != nil {
		return
	}
	if dateErr != nil || clockErr != nil {
		t.Fatalf("%v has no date or time: %v, %v", instant, dateErr, clockErr)
	}
	wall := time.Unix(days*secondsPerDay, nanos)
	if offset := wall.Sub(instant); offset.Abs() > maxOffset*time.Second || offset%time.Second != 0 {
		t.Fatalf("%v is not %v at any offset", instant, wall.UTC())
	}
}
