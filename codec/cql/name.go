package cql

import (
	"slices"
	"strings"
)

// reservedWords cannot be bare names in some version of Cassandra, DSE or ScyllaDB. Quoting a
// word that a server does not reserve is harmless.
var reservedWords = strings.Fields(`
	add allow alter and apply asc authorize batch begin between by cast columnfamily create default delete desc
	describe drop entries execute false from full grant if in index infinity insert into is keyspace limit
	materialized mbean mbeans modify nan norecursive not null of on or order primary rename replace revoke
	schema select set table to token true truncate unlogged unset update use using view where with`)

// QuoteName returns a keyspace, table, column or field name as CQL needs it, in double quotes only
// if it would not otherwise be read back as the same name.
func QuoteName(name string) string {
	if isBareName(name) && !slices.Contains(reservedWords, name) {
		return name
	}
	return string(appendQuoted(nil, name, '"'))
}

func isBareName(name string) bool {
	for i := range len(name) {
		c := name[i]
		if (c < 'a' || c > 'z') && (i == 0 || c != '_' && !isDigit(c)) {
			return false
		}
	}
	return name != ""
}

// appendQuoted appends text between quotes, doubling those inside it.
func appendQuoted[T string | []byte](dst []byte, text T, quote byte) []byte {
	dst = append(dst, quote)
	for i := range len(text) {
		if text[i] == quote {
			dst = append(dst, quote)
		}
		dst = append(dst, text[i])
	}
	return append(dst, quote)
}

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
