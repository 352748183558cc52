package kafka

import (
	"cqlflow/codec"
	"cqlflow/codec/json"
	"cqlflow/runtime/config"
)

// TextSchema returns how to read a payload that a person typed for this converter. JSON stands in for
// the formats that cannot be typed.
func TextSchema(c config.Converter) codec.Schema {
	switch c.Format {
	case "auto", "bytes", "string", "json", "envelope":
		return formatSchemas[c.Format]
	default:
		return json.Typed(nil)
	}
}
