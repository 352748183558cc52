package source

import (
	"regexp"
	"testing"
)

func TestDiscovers(t *testing.T) {
	for _, test := range []struct {
		pattern, keyspace string
		want              bool
	}{
		{`shop\..*`, "shop", true},
		{`shop\..*`, "shops", false},
		{`shop\..*`, "sho", false},
		{`shop\..*`, "", true},
		{`shop`, "shop", false},
		{`(a|b\d+)\.orders`, "b12", true},
		{`(a|b\d+)\.orders`, "b", false},
		{`(?i)SHOP\.x`, "shop", true},
		{`.*\.orders`, "anything", true},
	} {
		s := Settings{Include: []*regexp.Regexp{regexp.MustCompile("^(?:" + test.pattern + ")$")}}
		if got := s.Discovers(test.keyspace); got != test.want {
			t.Errorf("%s in %q: got %t", test.pattern, test.keyspace, got)
		}
	}
	if new(Settings).Discovers("") {
		t.Error("nothing is included, yet something is discovered")
	}
}
