package cql

import (
	"time"

	"cqlflow/codec/locale"
	"cqlflow/codec/temporal"
)

// Formats holds a topic's rules for reading numbers and times from text. Every field is set.
type Formats struct {
	Locale                *locale.Locale
	Zone                  *time.Location // for times that name none
	Unit                  time.Duration  // of counts since 1970
	Timestamp, Date, Time *temporal.Format
}

// DefaultFormats returns the formats of a topic that sets none. The caller may change the result.
func DefaultFormats() *Formats {
	f := &Formats{Locale: builtIn(locale.Parse("en_US")), Zone: time.UTC, Unit: time.Millisecond}
	f.Timestamp = builtIn(temporal.ParseFormat("CQL_TIMESTAMP", f.Locale, f.Zone, f.Unit))
	f.Date = builtIn(temporal.ParseFormat("ISO_LOCAL_DATE", f.Locale, f.Zone, f.Unit))
	f.Time = builtIn(temporal.ParseFormat("ISO_LOCAL_TIME", f.Locale, f.Zone, f.Unit))
	return f
}

// builtIn unwraps the parse of a constant, which no input can make fail.
func builtIn[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
