// Package spelling finds the name that a misspelt one was probably meant to be.
package spelling

import (
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate closest to name, whatever its case, or "" if none is close.
func Nearest(name string, candidates []string) string {
	name = strings.ToLower(name)
	nearest, limit := "", min(max(2, len(name)/3), len(name)-1) // something of the name must remain
	for _, candidate := range candidates {
		if lengths := len(candidate) - len(name); lengths > limit || -lengths > limit {
			continue
		}
		if distance := levenshtein.ComputeDistance(name, strings.ToLower(candidate)); distance <= limit {
			nearest, limit = candidate, distance-1
		}
	}
	return nearest
}
