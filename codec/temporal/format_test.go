package temporal

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"cqlflow/codec/locale"
)

// compile reads "format", "format;locale" or "format;locale;zone", with milliseconds as the unit.
func compile(t testing.TB, spec string) (*Format, error) {
	t.Helper()
	parts := []string{"", "en_US", "UTC"}
	copy(parts, strings.Split(spec, ";"))
	l, err := locale.Parse(parts[1])
	if err != nil {
		t.Fatal(err)
	}
	zone, err := ParseZone(parts[2])
	if err != nil {
		t.Fatal(err)
	}
	return ParseFormat(parts[0], l, zone, time.Millisecond)
}

func mustCompile(t testing.TB, spec string) *Format {
	t.Helper()
	f, err := compile(t, spec)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

// check compares a result with want, which is "!" and part of the message if an error is wanted.
func check(t *testing.T, input any, got string, err error, want string) {
	t.Helper()
	message, wantError := strings.CutPrefix(want, "!")
	if wantError && (err == nil || !strings.Contains(err.Error(), message)) || !wantError && (err != nil || got != want) {
		t.Errorf("%v\n got %s, %v\nwant %s", input, got, err, want)
	}
}

func TestInstant(t *testing.T) {
	const (
		newYork  = "CQL_TIMESTAMP;en;America/New_York"
		mismatch = "!does not match"
	)
	for _, c := range [][3]string{
		{"cql_timestamp", "2021-06-15T08:30:45.123999999Z", "2021-06-15T08:30:45.123999999Z"},
		{"CQL_TIMESTAMP", "2021-06-15 08:30", "2021-06-15T08:30:00Z"},
		{"CQL_TIMESTAMP", "2021-06-15+02:00", "2021-06-14T22:00:00Z"},
		{"CQL_TIMESTAMP", "2021-06-15 08:30:45-0700", "2021-06-15T15:30:45Z"},
		{"CQL_TIMESTAMP", "2021-06-15T08:30:45+09", "2021-06-14T23:30:45Z"},
		{"CQL_TIMESTAMP", "2021-06-15 08:30:45 +02:00", "2021-06-15T06:30:45Z"},
		{"CQL_TIMESTAMP", "2021-06-15 08:30:45 Europe/Berlin", "2021-06-15T06:30:45Z"},
		{"CQL_TIMESTAMP", "2021-06-15 Etc/GMT+2", "2021-06-15T02:00:00Z"},
		{"CQL_TIMESTAMP", "2021-06-15 GMT+02:00", "2021-06-14T22:00:00Z"},
		{"CQL_TIMESTAMP", "2021-06-15 08:30 PST", "2021-06-15T15:30:00Z"},
		{"CQL_TIMESTAMP", "2021-06-15 08:30 BST", "2021-06-15T07:30:00Z"},
		{"CQL_TIMESTAMP", "2021-11-07 01:30 EDT", "2021-11-07T05:30:00Z"},
		{"CQL_TIMESTAMP", "2021-11-07 01:30 EST", "2021-11-07T06:30:00Z"},
		{"CQL_TIMESTAMP", "2021-06-15 08:30 IST", "!set timeZone"},
		{"CQL_TIMESTAMP;en;Asia/Kolkata", "2021-06-15 08:30 IST", "2021-06-15T03:00:00Z"},
		{"CQL_TIMESTAMP;en;Asia/Shanghai", "2021-06-15 08:30 CST", "2021-06-15T00:30:00Z"},
		{newYork, "2021-06-15 08:30 UTC", "2021-06-15T08:30:00Z"},
		{newYork, "2021-06-15", "2021-06-15T04:00:00Z"},
		{newYork, "2021-03-14T02:30:00", "2021-03-14T07:30:00Z"},
		{newYork, "2021-11-07T01:30:00", "2021-11-07T05:30:00Z"},
		{"CQL_TIMESTAMP;en;Europe/Berlin", "2021-10-31T02:30:00", "2021-10-31T00:30:00Z"},
		{"CQL_TIMESTAMP;en;Pacific/Apia", "2011-12-30T12:00:00", "2011-12-30T22:00:00Z"},
		{"CQL_TIMESTAMP", "-1500", "1969-12-31T23:59:58.5Z"},
		{"CQL_TIMESTAMP", "2021-02-29T00:00:00Z", "!February 2021 has no day 29"},
		{"CQL_TIMESTAMP", "2021-06-15T24:00:00Z", "!no hour 24"},
		{"CQL_TIMESTAMP", "+999999999-01-01", "!out of range"},
		{"CQL_TIMESTAMP", "2021-06-15T08", "!ends too soon"},
		{"CQL_TIMESTAMP", "2021/06/15", `!goes wrong at "/06/15"`},
		{"CQL_TIMESTAMP", "2021-06-15t08:30", mismatch},
		{"CQL_TIMESTAMP", "2021-06-15T08:30:45.", mismatch},
		{"CQL_TIMESTAMP", "2021-06-15T08:30+19:00", mismatch},
		{"CQL_TIMESTAMP", "2021-06-15T08:30Z[UTC]", mismatch},
		{"CQL_TIMESTAMP", "2021-06-15 ", mismatch},
		{"CQL_TIMESTAMP", "2021-06-15 Local", mismatch},
		{"CQL_TIMESTAMP", "2021-06-15 Europe/../Asia/Tokyo", mismatch},

		{"UNITS_SINCE_EPOCH", "1623745845123", "2021-06-15T08:30:45.123Z"},
		{"UNITS_SINCE_EPOCH", "1.623745845123E12", "2021-06-15T08:30:45.123Z"},
		{"UNITS_SINCE_EPOCH", "1000.000", "1970-01-01T00:00:01Z"},
		{"UNITS_SINCE_EPOCH;de", "-1.000", "1969-12-31T23:59:59Z"},
		{"UNITS_SINCE_EPOCH", "1,5", "!not a whole number"},
		{"UNITS_SINCE_EPOCH", "1.5", "!not a whole number"},
		{"UNITS_SINCE_EPOCH", "1e-9", "!not a whole number"},
		{"UNITS_SINCE_EPOCH", "9223372036854775808", "!64 bits"},

		{"ISO_INSTANT", "2016-12-31t23:59:60z", "2016-12-31T23:59:59Z"},
		{"ISO_INSTANT", "2021-06-15T08:30:45", mismatch},
		{"ISO_OFFSET_DATE_TIME", "2021-06-15T08:30-04", "2021-06-15T12:30:00Z"},
		{"ISO_ZONED_DATE_TIME", "2021-06-15T08:30:45+03:00[Europe/Lisbon]", "2021-06-15T05:30:45Z"},
		{"ISO_DATE_TIME;en;Europe/Madrid", "2021-06-15T08:30:45", "2021-06-15T06:30:45Z"},
		{"ISO_LOCAL_DATE", "2021-06-15", "!no time of day"},
		{"RFC_1123_DATE_TIME;de", "Tue, 15 Jun 2021 08:30:45 GMT", "2021-06-15T08:30:45Z"},
		{"RFC_1123_DATE_TIME", "5 Jun 21 08:30 +0200", mismatch},

		{"yyyyMMddHHmmssSSS", "20210615083045123", "2021-06-15T08:30:45.123Z"},
		{"yyyyMMddHHmmss", "1623745845123", "2021-06-15T08:30:45.123Z"},
		{"yyyyMMddHHmmss", "20210230083045", "!has no day 30"},
		{"yyyyMMdd[HHmm]", "202106150830", "2021-06-15T08:30:00Z"},
		{"dMMyyyy Hmmss", "5062021 83045", "2021-06-05T08:30:45Z"},
		{"yyyy-MM-dd HH", "2021-06-15 24", "2021-06-16T00:00:00Z"},
		{"MMM d, yyyy h:mm a", "JUN 15, 2021 12:30 am", "2021-06-15T00:30:00Z"},
		{"yyyy-MM-dd HH:mm a", "2021-06-15 08:30 PM", "!disagree about the half of the day"},
		{"yyyy年M月d日 aK:mm;ja", "2021年6月15日 午後8:30", "2021-06-15T20:30:00Z"},
		{"EEE MMM ppd HH:mm:ss zzzz yyyy", "Sat Jun  5 08:30:45 Pacific Daylight Time 2021", "2021-06-05T15:30:45Z"},
		{"yyyy-MM-dd HH:mm:ss.SSS Z", "2021-06-15 08:30:45.250 +0200", "2021-06-15T06:30:45.25Z"},
		{"yyyy-MM-dd HH:mm:ss.SSS", "2021-06-15 08:30:45.25", mismatch},
		{"yyyy-MM-dd'T'HH:mm[:ss][XXX]", "2021-06-15T08:30-05:00", "2021-06-15T13:30:00Z"},
		{"yyyy-MM-dd HH:mmxxx", "2021-06-15 08:30Z", mismatch},
		{"yyyy-MM-dd HH:mm O", "2021-06-15 08:30 GMT+5:30", "2021-06-15T03:00:00Z"},
		{"yyyy-MM-dd HH:mm VV", "2021-06-15 08:30 asia/tokyo", "2021-06-14T23:30:00Z"},
		{"[yyyy-MM-dd][dd.MM.yyyy] A", "15.06.2021 1500", "2021-06-15T00:00:01.5Z"},
	} {
		got, err := mustCompile(t, c[0]).Instant([]byte(c[1]))
		check(t, c[:2], got.Format(time.RFC3339Nano), err, c[2])
	}
	_, err := mustCompile(t, cqlTimestamp).InstantByFormat([]byte("1500"))
	check(t, "InstantByFormat", "", err, mismatch)
}

func TestDate(t *testing.T) {
	const leapDay = "2024-02-29"
	for _, c := range [][3]string{
		{"ISO_LOCAL_DATE", "1899-12-31", "1899-12-31"},
		{"ISO_LOCAL_DATE", "2024-2-9", "!does not match"},
		{"ISO_LOCAL_DATE", "19782", "!does not match"},
		{"ISO_DATE", "2024-02-29+09:00", leapDay},
		{"ISO_OFFSET_DATE", "2024-02-29Z", leapDay},
		{"BASIC_ISO_DATE", "20240229", leapDay},
		{"ISO_ORDINAL_DATE", "2024-060", leapDay},
		{"ISO_ORDINAL_DATE", "2023-366", "!2023 has no day 366"},
		{"ISO_WEEK_DATE", "2020-W53-7", "2021-01-03"},
		{"ISO_WEEK_DATE", "2024-W53-1", "!no week 53"},
		{"CQL_TIMESTAMP", "2024-02-29T23:00:00-08:00", leapDay},
		{"UNITS_SINCE_EPOCH;en;Asia/Tokyo", "1709247600000", "2024-03-01"},
		{"UNITS_SINCE_EPOCH", "-1", "1969-12-31"},
		{"MM/dd/yy", "02/28/99", "2099-02-28"},
		{"dd.MM.yyyy", "30.02.2024", "!has no day 30"},
		{"dd.MM.yyyy", "01.13.2024", "!no month 13"},
		{"EEEE d MMMM uuuu;fr_FR", "JEUDI 29 FÉVRIER 2024", leapDay},
		{"EEEE d MMMM uuuu", "Friday 29 February 2024", "!is a Thursday, not a Friday"},
		{"dd.LLL.yyyy;de", "29.Feb.2024", leapDay},
		{"dd.MMM.yyyy;de", "29.Feb..2024", leapDay},
		{"d MMMM yyyy;ru", "29 Февраля 2024", leapDay},
		{"c yyyy-MM-dd;en_US", "5 2024-02-29", leapDay},
		{"c yyyy-MM-dd;de_DE", "4 2024-02-29", leapDay},
		{"y G-MM-dd", "1 BC-03-01", "0000-03-01"},
		{"yyyy-MM-dd/DDD", "2024-02-29/061", "!disagree"},
		{"yyyy-MM[-dd]", "2024-02", "!no year, month and day"},
	} {
		days, err := mustCompile(t, c[0]).Date([]byte(c[1]))
		check(t, c[:2], moment{days: days}.wall().Format(time.DateOnly), err, c[2])
	}
}

func TestTimeOfDay(t *testing.T) {
	for _, c := range [][3]string{
		{"ISO_LOCAL_TIME", "07:05", "7h5m0s"},
		{"ISO_LOCAL_TIME", "23:59:59.999999999", "23h59m59.999999999s"},
		{"ISO_LOCAL_TIME", "7:05:09", "!does not match"},
		{"ISO_LOCAL_TIME", "12:60:00", "!no minute 60"},
		{"ISO_TIME", "07:05:09+02:00", "7h5m9s"},
		{"ISO_OFFSET_TIME", "07:05:09", "!ends too soon"},
		{"CQL_TIMESTAMP", "2024-02-29", "0s"},
		{"UNITS_SINCE_EPOCH;en;+01:00", "-750", "59m59.25s"},
		{"h 'o''clock' a", "7 o'clock PM", "19h0m0s"},
		{"kk''mm", "24'05", "5m0s"},
		{"HH:mm", "24:05", "!no hour 24"},
		{"hh:mm", "07:05", "!no time of day"},
	} {
		nanos, err := mustCompile(t, c[0]).TimeOfDay([]byte(c[1]))
		check(t, c[:2], time.Duration(nanos).String(), err, c[2])
	}
}

func TestBadFormats(t *testing.T) {
	for format, want := range map[string]string{
		"": "unknown format", "ISO_8601": "ISO_INSTANT", "yyyy-MM-ddTHH": "letter T is not supported",
		"YYYY-MM-dd": "calendar year is y", "MMMMM": "at most 4", "V": "VV", "HH 'h": "never closed",
		"HH]": "no [", "HH#": "reserved", "%Y-%m-%d": "strftime", "pp": "padding", strings.Repeat("[", 300): "at most 256",
	} {
		_, err := compile(t, format)
		check(t, format, "", err, "!"+want)
	}
}

func TestExamplesMatchTheirFormats(t *testing.T) {
	for name, g := range predefined {
		if !mustCompile(t, name).matches(&scanner{text: []byte(g.example)}) {
			t.Errorf("%s does not match %s", g.example, name)
		}
	}
}

func TestFastPathAgreesWithGrammar(t *testing.T) {
	const alphabet = "0123456789-:.TZ "
	fast := mustCompile(t, "CQL_TIMESTAMP;en;Europe/Berlin")
	slow := *fast
	slow.name = "the grammar alone"
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		text := time.Unix(random.Int64N(1<<32), random.Int64N(1e9)).UTC().AppendFormat(nil, time.RFC3339Nano)
		text[random.IntN(len(text))] = alphabet[random.IntN(len(alphabet))]
		text = text[:len(text)-random.IntN(13)]
		got, err := fast.Instant(text)
		if want, wantErr := slow.Instant(text); !got.Equal(want) || (err == nil) != (wantErr == nil) {
			t.Fatalf("%s: got %v, %v, want %v, %v", text, got, err, want, wantErr)
		}
	}
}

var steadyCases = [][3]string{
	{"Common", "CQL_TIMESTAMP", "2021-06-15T08:30:45.123Z"},
	{"Offset", "CQL_TIMESTAMP", "2021-06-15T08:30:45.123+02:00"},
	{"Region", "CQL_TIMESTAMP", "2021-06-15 08:30:45 Europe/Berlin"},
	{"Digits", "CQL_TIMESTAMP", "1623745845123"},
	{"Pattern", "MMM d, yyyy h:mm a", "Jun 15, 2021 8:30 PM"},
}

func TestInstantDoesNotAllocate(t *testing.T) {
	for _, c := range steadyCases {
		f, text := mustCompile(t, c[1]), []byte(c[2])
		if n := testing.AllocsPerRun(20, func() {
			if _, err := f.Instant(text); err != nil {
				t.Fatal(err)
			}
		}); n != 0 {
			t.Errorf("%s: %v allocations", c[0], n)
		}
	}
}

func BenchmarkInstant(b *testing.B) {
	for _, c := range steadyCases {
		b.Run(c[0], func(b *testing.B) {
			f, text := mustCompile(b, c[1]), []byte(c[2])
			b.ReportAllocs()
			for b.Loop() {
				if _, err := f.Instant(text); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
