package pipeline

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"cqlflow/codec"
	"cqlflow/functions"
	"cqlflow/mapping"
	"cqlflow/runtime/config"
	"cqlflow/runtime/kafka"
	"cqlflow/runtime/pulsar/delivery"
)

// maxSampleBytes is the longest line of samples.
const maxSampleBytes = 64 << 20

var trailingComma = regexp.MustCompile(`,\s*[]}]$`)

// A sample is a message as people type it.
type sample struct {
	Topic      string `json:"topic"`
	Key, Value json.RawMessage
	Headers    map[string]json.RawMessage `json:"headers"`
	EventTime  int64                      `json:"eventTime"`
}

// asUTF8 drops a byte order mark, and converts the UTF-16 that it may announce.
func asUTF8(in io.Reader) io.Reader {
	return transform.NewReader(in, unicode.BOMOverride(transform.Nop))
}

// ShowSamples shows each message in a stream of JSON lines. A line that is none counts as a failure.
func (t *Trial) ShowSamples(ctx context.Context, cfg *config.Config, in io.Reader) error {
	lines := bufio.NewScanner(asUTF8(in))
	lines.Buffer(nil, maxSampleBytes)
	lines.Split(scanAnyLines)
	number := int64(1)
	for ; lines.Scan(); number++ {
		if len(bytes.TrimSpace(lines.Bytes())) == 0 {
			continue
		}
		record, err := parseSample(cfg, lines.Bytes())
		record.ID, record.Unreadable = functions.Offset(number-1), err
		if err := t.Show(ctx, fmt.Sprint("line ", number), &record); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d is longer than %d MiB", number, maxSampleBytes>>20)
	}
	return lines.Err()
}

// scanAnyLines is bufio.ScanLines, except that a carriage return alone ends a line too.
func scanAnyLines(data []byte, atEOF bool) (advance int, line []byte, err error) {
	if end := bytes.IndexAny(data, "\r\n"); end >= 0 && end+1 < len(data) && data[end] == '\r' && data[end+1] != '\n' {
		return end + 1, data[:end], nil
	}
	return bufio.ScanLines(data, atEOF)
}

func parseSample(cfg *config.Config, line []byte) (r functions.Record, err error) {
	if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 { // the decoder would mend the first without a word
		return r, errors.New("the line is not UTF-8; save the file as UTF-8")
	}
	s, err := decodeSample(line)
	if err != nil {
		return r, fmt.Errorf(`each line is one object like {"topic": "orders", "key": "7", "value": {"total": 1}, "headers": {}}: %w`, err)
	}
	if r.Topic, err = sampleTopic(cfg, s.Topic); err != nil {
		return r, err
	}
	r.Key, r.Value = codec.Payload{Data: payload(s.Key)}, codec.Payload{Data: payload(s.Value)}
	if cfg.Kafka != nil {
		r.Key.Schema, r.Value.Schema = kafka.TextSchema(cfg.Kafka.Key), kafka.TextSchema(cfg.Kafka.Value)
	}
	for name, value := range s.Headers {
		r.Headers = append(r.Headers, mapping.Header{Name: name, Value: payload(value)})
	}
	r.EventTime, r.PublishTime = s.EventTime, time.Now().UnixMilli()
	return r, nil
}

func decodeSample(line []byte) (s sample, err error) {
	switch line = bytes.TrimSpace(line); line[0] {
	case '{':
	case '[':
		return s, errors.New("this one begins an array, which jq -c '.[]' turns into lines")
	case '#', '/', '`':
		return s, errors.New("this one is a comment or a code fence; remove it")
	default:
		return s, errors.New("this one does not begin with {")
	}
	decoder := json.NewDecoder(bytes.NewReader(line))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&s)
	syntax, malformed := errors.AsType[*json.SyntaxError](err)
	switch wrong, mistyped := errors.AsType[*json.UnmarshalTypeError](err); {
	case malformed && trailingComma.Match(line[:min(int(syntax.Offset), len(line))]):
		err = errors.New("remove the comma before the closing bracket")
	case mistyped:
		err = fmt.Errorf("%s cannot be this %s; topic is a string, headers an object and eventTime whole milliseconds", wrong.Field, wrong.Value)
	case errors.Is(err, io.ErrUnexpectedEOF):
		err = errors.New("the object does not end on this line; jq -c . puts each on one")
	case err == nil && int(decoder.InputOffset()) < len(line):
		err = errors.New("there is more after the object")
	}
	return s, err
}

func sampleTopic(cfg *config.Config, given string) (string, error) {
	topics := slices.Sorted(maps.Keys(cfg.Sink.Topics))
	switch {
	case given != "" && cfg.Pulsar != nil:
		topic, err := delivery.ParseTopic(given)
		return topic.Short, err
	case given != "":
		return given, nil
	case len(topics) == 1:
		return topics[0], nil
	default:
		return "", fmt.Errorf(`give the line a "topic"; the file has sections for %v`, topics)
	}
}

// payload returns a string's content, nil for null, and any other JSON as it was typed.
func payload(raw json.RawMessage) []byte {
	var text *string
	switch {
	case raw == nil:
		return nil
	case json.Unmarshal(raw, &text) != nil:
		return raw
	case text == nil:
		return nil
	default:
		return append([]byte{}, *text...)
	}
}
