package config

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const maxListItems = 5000

var (
	wholeNumber = regexp.MustCompile(`^([+-]?\d+)(?:\.0*)?$`)
	quantity    = regexp.MustCompile(`^(\d{1,20}(?:\.\d{1,20})?)\s*([a-zµ%]*)$`)
	// knownPackage keeps somebody else's JsonConverter from passing for Kafka's.
	knownPackage = regexp.MustCompile(`^(?:org\.apache\.(?:kafka|pulsar)|io\.confluent|com\.datastax)\.(?:\w+\.)*`)
	kerberos     = regexp.MustCompile(`(?i)gssapi|kerberos|krb5|AuthenticationSasl`)

	booleans  = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}
	sizeUnits = unitTable(map[string]int64{
		",b,byte,bytes": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "k,ki,kib": 1 << 10, "m,mi,mib": 1 << 20, "g,gi,gib": 1 << 30,
	})
	durationUnits = unitTable(map[string]int64{
		"ns,nano,nanos,nanosecond,nanoseconds":        1,
		"us,µs,micro,micros,microsecond,microseconds": int64(time.Microsecond),
		"ms,milli,millis,millisecond,milliseconds":    int64(time.Millisecond),
		"s,sec,secs,second,seconds":                   int64(time.Second),
		"m,min,mins,minute,minutes":                   int64(time.Minute),
		"h,hour,hours":                                int64(time.Hour),
		"d,day,days":                                  int64(24 * time.Hour),
	})
)

func unitTable(byNames map[string]int64) map[string]int64 {
	units := map[string]int64{}
	for names, size := range byNames {
		for name := range strings.SplitSeq(names, ",") {
			units[name] = size
		}
	}
	return units
}

// parse gives text the Go type that stands beside the key's kind. An error reads on from the value.
func (k *key) parse(text string) (any, error) {
	lower := strings.ToLower(text)
	switch k.kind {
	case kindBool:
		if b, ok := booleans[lower]; ok {
			return b, nil
		}
		return nil, errors.New("is not true or false")
	case kindInt:
		return k.parseInt(cmp.Or(k.synonyms[lower], text))
	case kindSize:
		if n, ok := scale(lower, sizeUnits); ok {
			return k.inRange(n)
		}
		return nil, errors.New("is not a size, such as 1048576 or 16MiB")
	case kindDuration:
		return k.parseDuration(lower)
	case kindShare:
		return parseShare(lower)
	case kindChoice, kindClass:
		return k.parseChoice(text)
	case kindList:
		if items := splitList(text); len(items) <= maxListItems {
			return items, nil
		}
		return nil, fmt.Errorf("has more than %d items", maxListItems)
	case kindPatterns:
		return parsePatterns(text)
	case kindMapping:
		return unbracket(text), nil
	case kindFile:
		return unquote(text), nil
	default:
		return text, nil
	}
}

func (k *key) parseInt(text string) (any, error) {
	m := wholeNumber.FindStringSubmatch(text)
	if m == nil {
		return nil, errors.New("is not a whole number")
	}
	n, err := strconv.ParseInt(m[1], 10, 64)
	if err != nil {
		return nil, errors.New("is out of range")
	}
	return k.inRange(n)
}

func (k *key) inRange(n int64) (any, error) {
	if n < k.min {
		return nil, fmt.Errorf("is too small: the least is %d", k.min)
	}
	if most := cmp.Or(k.max, math.MaxInt32); n > most {
		return nil, fmt.Errorf("is too large: the most is %d", most)
	}
	return int(n), nil
}

// scale reads a number and one of the units.
func scale(text string, units map[string]int64) (int64, bool) {
	m := quantity.FindStringSubmatch(text)
	if m == nil || units[m[2]] == 0 {
		return 0, false
	}
	amount, _ := new(big.Rat).SetString(m[1])
	amount.Mul(amount, big.NewRat(units[m[2]], 1))
	whole := new(big.Int).Quo(amount.Num(), amount.Denom())
	return whole.Int64(), whole.IsInt64()
}

func (k *key) parseDuration(text string) (any, error) {
	text = unquote(text)
	n, ok := scale(text, durationUnits)
	if !ok {
		n, ok = scale(text, map[string]int64{"": int64(k.unit)})
	}
	if !ok {
		d, err := time.ParseDuration(text)
		if err != nil {
			return nil, errors.New("is not a duration, such as 500ms or 30s")
		}
		n = int64(d)
	}
	if n < 0 || n == 0 && !k.zeroOK {
		return nil, errors.New("is too small: it must be more than 0")
	}
	return time.Duration(n), nil
}

func parseShare(text string) (any, error) {
	number, percent := strings.CutSuffix(text, "%")
	share, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		share /= 100
	}
	if err != nil || math.IsNaN(share) || share < 0 || share > 1 {
		return nil, errors.New("is not a share from 0 to 1, such as 0.9 or 90%")
	}
	return share, nil
}

func (k *key) parseChoice(text string) (any, error) {
	name := text
	if k.kind == kindClass {
		name = knownPackage.ReplaceAllString(text, "")
	}
	if choice, ok := k.synonyms[strings.ToLower(name)]; ok {
		return choice, nil
	}
	for _, choice := range k.choices {
		if strings.EqualFold(name, choice) {
			return choice, nil
		}
	}
	allowed := strings.Join(k.choices, ", ")
	switch {
	case kerberos.MatchString(text):
		return nil, errors.New("is refused: " + noKerberos)
	case k.kind == kindClass && strings.Contains(text, "."):
		return nil, fmt.Errorf("is refused: %s; use one of %s", noJavaClass, allowed)
	}
	return nil, errors.New("is not one of " + allowed)
}

func splitList(text string) []string {
	var items []string
	for _, item := range strings.FieldsFunc(unbracket(text), func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = unquote(strings.TrimSpace(item)); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// unbracket removes brackets that enclose the whole text, as those of "[::1],[::2]" do not.
func unbracket(text string) string {
	if !strings.HasPrefix(text, "[") || !strings.HasSuffix(text, "]") {
		return text
	}
	inner := text[1 : len(text)-1]
	if strings.Index(inner, "]") < strings.Index(inner, "[") {
		return text
	}
	return strings.TrimSpace(inner)
}

func unquote(text string) string {
	if n := len(text); n >= 2 && text[0] == text[n-1] && (text[0] == '"' || text[0] == '\'') {
		return text[1 : n-1]
	}
	return text
}

// mayHoldSecret finds content, a URL's user information, or a secret's line that ran into another.
var mayHoldSecret = regexp.MustCompile(`(?i)@|base64[:,]|-----BEGIN|(?:password|secret|token)\s*[=:]`)

// quote shows a value in a message, unless it may hold a secret.
func quote(text string) string {
	const limit = 80
	if mayHoldSecret.MatchString(text) {
		return "the value"
	}
	if runes := []rune(text); len(runes) > limit {
		text = string(runes[:limit]) + "..."
	}
	return strconv.Quote(text)
}
