package primitive

import "cqlflow/codec"

// Pick sets fields to the members of v that have these names, Absent where it has none.
func Pick(fields []codec.Value, v *codec.Value, names []string) error {
	if len(names) > 0 && v.Kind != codec.Object {
		return NoFields(v.Kind.String())
	}
	for i, name := range names {
		fields[i] = codec.Value{}
		if member := v.Member(name); member != nil {
			fields[i] = *member
			fields[i].Name = nil
		}
	}
	return nil
}
