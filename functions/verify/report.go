package verify

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"cqlflow/functions"
)

// A tally counts a subject's rows.
type tally struct {
	counts   [different + 1]int64
	doubted  [doubts]int64
	examples [doubts]string
}

func (s *subject) doubt(d doubt, place []byte) {
	s.counts[unjudged]++
	if s.doubted[d]++; s.doubted[d] == 1 {
		s.examples[d] = s.describe(place)
	}
}

// unreadable counts the messages of one topic that give no write.
type unreadable struct {
	topic, example string
	count          int64
}

func (v *verifier) passOver(r *functions.Record, reason error) {
	i := slices.IndexFunc(v.unread, func(u *unreadable) bool { return u.topic == r.Topic })
	if i < 0 {
		i, v.unread = len(v.unread), append(v.unread, &unreadable{topic: r.Topic, example: fmt.Sprint(r.Position(), ": ", reason)})
	}
	v.unread[i].count++
}

func (v *verifier) printf(format string, args ...any) { v.Print(fmt.Sprintf(format, args...)) }

// report lists the suspects that stood still, sums up, and returns how many differences there are.
func (v *verifier) report(ctx context.Context, last *look) (differences int64, err error) {
	err = merge(ctx, func(place, body []byte) error {
		s, found := v.subjects[subjectOf(place)], decodeSuspect(body)
		if found.text == "" {
			s.doubt(changing, place)
			return nil
		}
		s.counts[found.verdict]++
		if differences++; v.Limit == 0 || differences <= int64(v.Limit) {
			v.printf("%-9s %s %s: %s", v.word(found.verdict), s.table, s.describe(place), found.text)
		}
		return nil
	}, v.suspects)
	if err != nil {
		return 0, err
	}
	if v.Limit != 0 && differences > int64(v.Limit) {
		v.printf("and %d more; --limit 0 lists them all", differences-int64(v.Limit))
	}
	if differences > 0 {
		v.Print("")
	}
	for _, s := range v.subjects {
		v.summarize(s)
	}
	for _, u := range v.unread {
		v.printf("note: left out %s of %s that cannot be applied, such as %s", plural(u.count, "message"), u.topic, u.example)
	}
	if differences > 0 && last.stirred > 0 {
		v.printf("note: %s moved after standing still, so the pipeline may only be behind; try a longer --settle", plural(last.stirred, "row"))
	}
	if v.unmirrored > 0 {
		v.printf("note: a mirror lacks %s, and each counts as a difference", plural(v.unmirrored, "left-out message"))
	}
	differences += v.unmirrored
	v.conclude(differences)
	return differences, nil
}

func (v *verifier) summarize(s *subject) {
	name := fmt.Sprintf("%s and %s", s.table, strings.Join(s.topics, ", "))
	if s.skipped != "" {
		v.printf("%s: not judged: %s", name, s.skipped)
		return
	}
	missing, extra := s.counts[onlyInTopic], s.counts[onlyInTable]
	if v.topicIsCopy {
		missing, extra = extra, missing
	}
	v.printf("%s: %d equal, %d missing, %d extra, %d different, %d not judged",
		name, s.counts[agrees], missing, extra, s.counts[different], s.counts[unjudged])
	for d, count := range s.doubted {
		if count > 0 {
			v.printf("  not judged: %s, such as %s: %s", plural(count, "row"), s.examples[d], doubtTexts[d])
		}
	}
	for _, note := range slices.Concat(s.notes, v.caveats(s)) {
		v.Print("  note: " + note)
	}
}

// caveats say what else than a fault could explain a subject's findings.
func (v *verifier) caveats(s *subject) (notes []string) {
	for _, loss := range v.losses {
		switch {
		case !slices.Contains(s.topics, loss.Topic):
		case loss.Kind == functions.Trimmed || loss.Kind == functions.Compacted && !s.wholeRows:
			notes = append(notes, loss.Reason+", so what only the table has is not judged")
		case loss.Kind == functions.Suspected && s.counts[onlyInTable]+s.counts[different] > 0:
			notes = append(notes, loss.Reason+", so what only the table has may have been in the topic once")
		case loss.Kind == functions.Compacted && s.keyLength > s.partitionLength && s.counts[onlyInTopic] > 0:
			notes = append(notes, loss.Reason+", which can remove a range or partition delete and leave the rows that it covered")
		}
	}
	if s.counts[onlyInTable] > 0 && s.ifOnlyInTable != "" {
		notes = append(notes, s.ifOnlyInTable)
	}
	if s.counts[onlyInTopic]+s.counts[different] > 0 && s.ifOnlyInTopic != "" {
		notes = append(notes, s.ifOnlyInTopic)
	}
	return notes
}

func (v *verifier) conclude(differences int64) {
	var equal, doubted, skipped, leftOut int64
	for _, u := range v.unread {
		leftOut += u.count
	}
	for _, s := range v.subjects {
		equal, doubted = equal+s.counts[agrees], doubted+s.counts[unjudged]
		if s.skipped != "" {
			skipped++
		}
	}
	line := fmt.Sprintf("%s; %s equal, from %s", plural(differences, "difference"), plural(equal, "row"), plural(v.messages, "message"))
	if leftOut > 0 {
		line += fmt.Sprintf("; %s left out", plural(leftOut, "message"))
	}
	if doubted > 0 {
		line += fmt.Sprintf("; %s not judged", plural(doubted, "row"))
	}
	if skipped > 0 {
		line += fmt.Sprintf("; %s not judged", plural(skipped, "table"))
	}
	v.Print(line)
}

func plural(count int64, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprint(count, " ", noun, "s")
}
