package config

import (
	"fmt"
	"io"
	"log/slog"
)

// A Secret is text that prints as stars, however it is formatted or logged. string(s) reveals it.
type Secret string

const stars = "****"

func (Secret) String() string { return stars }

// Format hides the secret under every verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, stars) }

// LogValue hides the secret from slog.
func (Secret) LogValue() slog.Value { return slog.StringValue(stars) }

// MarshalText hides the secret from JSON and YAML.
func (Secret) MarshalText() ([]byte, error) { return []byte(stars), nil }
