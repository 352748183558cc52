package protobuf

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/linker"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

var errNoImport = errors.New("it is not built in, and the schema does not supply it")

// link resolves the names in a file. Find returns nil for a file that it does not have.
func link(root string, find func(path string) (*descriptorpb.FileDescriptorProto, error)) (linker.File, error) {
	resolve := func(path string) (protocompile.SearchResult, error) {
		file, err := find(path)
		if file != nil && err == nil {
			err = prepare(file.GetMessageType())
		}
		if file != nil || err != nil {
			return protocompile.SearchResult{Proto: file}, err
		}
		if text, ok := builtInFile(path); ok {
			return protocompile.SearchResult{Source: strings.NewReader(text)}, nil
		}
		return protocompile.SearchResult{}, fmt.Errorf("import %.60q: %w", path, errNoImport)
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(protocompile.ResolverFunc(resolve))}
	files, err := compiler.Compile(context.Background(), root)
	if err == nil {
		err = checkFields(files[0], map[string]bool{})
	}
	if err != nil {
		return nil, fmt.Errorf("invalid Protobuf schema: %w", err)
	}
	return files[0], nil
}

// prepare readies messages for the linker, which expects what only its own parser ensures. The
// descriptors in generated code have no JSON names, and it takes those for a clash.
func prepare(messages []*descriptorpb.DescriptorProto) error {
	for _, m := range messages {
		for _, f := range m.GetField() {
			f.JsonName = f.Name
			if f.OneofIndex != nil && (f.GetOneofIndex() < 0 || int(f.GetOneofIndex()) >= len(m.GetOneofDecl())) {
				return fmt.Errorf("field %.60s is in a oneof that does not exist", f.GetName())
			}
		}
		if err := prepare(m.GetNestedType()); err != nil {
			return err
		}
	}
	return nil
}

// checkFields makes the checks that decoding relies on and that linking leaves out, in a file and in
// all that it imports.
func checkFields(file protoreflect.FileDescriptor, seen map[string]bool) error {
	if seen[file.Path()] {
		return nil
	}
	seen[file.Path()] = true
	for i := range file.Imports().Len() {
		if err := checkFields(file.Imports().Get(i).FileDescriptor, seen); err != nil {
			return err
		}
	}
	return checkMessages(file.Messages())
}

func checkMessages(messages protoreflect.MessageDescriptors) error {
	for i := range messages.Len() {
		m := messages.Get(i)
		if err := checkMessage(m); err != nil {
			return fmt.Errorf("message %.60s %w", m.FullName(), err)
		}
		if err := checkMessages(m.Messages()); err != nil {
			return err
		}
	}
	return nil
}

func checkMessage(m protoreflect.MessageDescriptor) error {
	fields := m.Fields()
	used := map[protoreflect.FieldNumber]bool{}
	for i := range fields.Len() {
		f := fields.Get(i)
		if !f.Number().IsValid() || used[f.Number()] {
			return fmt.Errorf("has the invalid or repeated field number %d", f.Number())
		}
		used[f.Number()] = true
		isMessage := f.Kind() == protoreflect.MessageKind || f.Kind() == protoreflect.GroupKind
		if !f.Kind().IsValid() || isMessage && f.Message() == nil || f.Kind() == protoreflect.EnumKind && f.Enum() == nil {
			return fmt.Errorf("gives no type for field %d", f.Number())
		}
		if f.Cardinality() == protoreflect.Repeated && (m.IsMapEntry() || f.ContainingOneof() != nil) {
			return fmt.Errorf("cannot have field %d repeated", f.Number())
		}
	}
	if m.IsMapEntry() && (fields.Len() != 2 || !used[1] || !used[2] || !isKeyKind(fields.ByNumber(1).Kind())) {
		return errors.New("is a map entry, so it needs a key numbered 1 and a value numbered 2")
	}
	return nil
}

func isKeyKind(kind protoreflect.Kind) bool {
	return !slices.Contains([]protoreflect.Kind{
		protoreflect.FloatKind, protoreflect.DoubleKind, protoreflect.BytesKind, protoreflect.MessageKind, protoreflect.GroupKind,
	}, kind)
}
