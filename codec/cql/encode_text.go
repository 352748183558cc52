package cql

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"net/netip"
	"unicode/utf8"

	"cqlflow/codec"
	"cqlflow/codec/json"
)

var (
	errNotUTF8   = errors.New("is not valid UTF-8")
	errNotASCII  = errors.New("has characters that are not ASCII")
	errNotBinary = errors.New("is neither Base64 nor 0x followed by pairs of hex digits")
	errNotInet   = errors.New("is not an IPv4 or IPv6 address (host names are not looked up)")
)

func (c *converter) appendText(dst []byte, v *codec.Value) ([]byte, error) {
	switch v.Kind {
	case codec.String, codec.Raw, codec.Enum:
		if !utf8.Valid(v.Bytes) {
			return nil, refuse(v, errNotUTF8)
		}
		return append(dst, v.Bytes...), nil
	case codec.Bytes:
		return nil, errors.New("expected text, not bytes, which need a blob column")
	case codec.List, codec.Object:
		return json.Append(dst, v)
	case codec.Instant, codec.LocalDateTime, codec.Date, codec.Time, codec.Duration:
		// A time reads the same alone as it does inside a JSON container.
		var err error
		c.scratch, err = json.Append(c.scratch[:0], v)
		return append(dst, bytes.Trim(c.scratch, `"`)...), err
	default:
		dst, _ = appendPrimitive(dst, v)
		return dst, nil
	}
}

func (c *converter) appendASCII(dst []byte, v *codec.Value) ([]byte, error) {
	out, err := c.appendText(dst, v)
	if err != nil {
		return nil, err
	}
	for _, b := range out[len(dst):] {
		if b >= utf8.RuneSelf {
			return nil, refuse(v, errNotASCII)
		}
	}
	return out, nil
}

func (c *converter) appendBlob(dst []byte, v *codec.Value) ([]byte, error) {
	if v.Kind == codec.Bytes || v.Kind == codec.Raw {
		return append(dst, v.Bytes...), nil
	}
	text, ok := c.text(v)
	if !ok || v.Kind == codec.Enum {
		return nil, mismatch(v, "bytes, or text in hex or Base64")
	}
	// Base64 can start with 0x too, so text that fails as hex is given that chance.
	if digits, ok := bytes.CutPrefix(text, []byte("0x")); ok {
		if out, err := hex.AppendDecode(dst, digits); err == nil {
			return out, nil
		}
		if isHex(digits) { // an odd count is a slip, even where it would pass as Base64
			return nil, refuse(v, errNotBinary)
		}
	}
	encoding := base64.RawStdEncoding
	if bytes.IndexByte(text, '=') >= 0 {
		encoding = base64.StdEncoding
	}
	out, err := encoding.AppendDecode(dst, text)
	if err != nil {
		return nil, refuse(v, errNotBinary)
	}
	return out, nil
}

func isHex(text []byte) bool { return len(bytes.TrimLeft(text, "0123456789abcdefABCDEF")) == 0 }

func (c *converter) appendInet(dst []byte, v *codec.Value) ([]byte, error) {
	address, err := c.address(v)
	if err != nil {
		return nil, err
	}
	return address.Unmap().AppendBinary(dst)
}

func (c *converter) address(v *codec.Value) (netip.Addr, error) {
	if v.Kind == codec.Bytes {
		address, ok := netip.AddrFromSlice(v.Bytes)
		if !ok {
			return address, wrongSize(v, "an address has 4 or 16")
		}
		return address, nil
	}
	text, ok := c.text(v)
	if !ok {
		return netip.Addr{}, mismatch(v, "an IP address")
	}
	if n := len(text); n > 2 && text[0] == '[' && text[n-1] == ']' {
		text = text[1 : n-1]
	}
	address, err := netip.ParseAddr(string(text))
	if err != nil || address.Zone() != "" {
		return address, refuse(v, errNotInet)
	}
	return address, nil
}
