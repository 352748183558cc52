package config

import (
	"log/slog"
	"net"
	"strconv"
	"strings"
)

func (l *loader) http() HTTP {
	const name = "http.address"
	address := l.text(name)
	if on, isBool := booleans[strings.ToLower(address)]; isBool && !on {
		return HTTP{Explicit: true}
	}
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil || host != "" && !isHost(host) {
		l.fail(name, "%s is not host:port, :port or off", quote(address))
		return HTTP{}
	}
	return HTTP{Address: address, Explicit: l.given(name)}
}

var logLevels = map[string]slog.Level{"debug": slog.LevelDebug, "info": slog.LevelInfo, "warn": slog.LevelWarn, "error": slog.LevelError}

func (l *loader) log() Log {
	return Log{JSON: l.text("log.format") == "json", Level: logLevels[l.text("log.level")]}
}
