package protobuf

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"text/scanner"

	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"cqlflow/codec"
)

// A source is one file, parsed but not yet linked to its imports.
type source struct {
	file          *descriptorpb.FileDescriptorProto
	hiddenEntries bool
}

func parseSource(path, text string) (source, error) {
	data, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil { // any .proto text has a brace or a semicolon, which base64 lacks
		return parseText(path, text)
	}
	file := &descriptorpb.FileDescriptorProto{}
	if err := unmarshalDescriptor(data, file); err != nil {
		return source{}, fmt.Errorf("%s is neither .proto text nor a base64 file descriptor: %w", path, err)
	}
	file.Name = &path
	return source{file: file}, nil
}

// parseText skips the compiler's first round of validation, which refuses the spelt-out map entries
// that Confluent's Java client registers.
func parseText(path, text string) (_ source, err error) {
	defer func() {
		if cause := recover(); cause != nil { // as the parser does when a bad escape holds bytes that are not UTF-8
			err = fmt.Errorf("%s cannot be parsed; check the escapes in its strings, and that it is UTF-8 (%v)", path, cause)
		}
	}()
	if nestsTooDeeply(text) {
		return source{}, fmt.Errorf("%s is nested more than %d deep", path, codec.MaxDepth)
	}
	handler := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return source{}, err
	}
	result, err := parser.ResultFromAST(tree, false, handler)
	if err != nil {
		return source{}, err
	}
	s := source{file: result.FileDescriptorProto()}
	s.simplify(s.file.ProtoReflect())
	return s, nil
}

// nestsTooDeeply guards the compiler, which recurses without limit into the values of options.
func nestsTooDeeply(text string) bool {
	var tokens scanner.Scanner
	tokens.Init(strings.NewReader(text))
	tokens.Error = func(*scanner.Scanner, string) {} // the real parser reports them
	depth := 0
	for token := tokens.Scan(); token != scanner.EOF && depth <= codec.MaxDepth; token = tokens.Scan() {
		switch token {
		case '{', '[', '<':
			depth++
		case '}', ']', '>':
			depth = max(0, depth-1)
		}
	}
	return depth > codec.MaxDepth
}

// simplify drops the options in a descriptor that have no bearing on decoding. Registries do not
// check that custom ones are defined, so schemas in use often fail to define them.
func (s *source) simplify(descriptor protoreflect.Message) {
	if options, ok := descriptor.Interface().(*descriptorpb.MessageOptions); ok {
		s.hiddenEntries = s.hiddenEntries || options.GetMapEntry()
		if isEntry := slices.ContainsFunc(options.GetUninterpretedOption(), marksMapEntry); isEntry {
			options.MapEntry = &isEntry
		}
	}
	descriptor.Range(func(f protoreflect.FieldDescriptor, v protoreflect.Value) bool {
		switch {
		case f.Name() == "uninterpreted_option":
			keepFeatures(v.List())
		case f.Message() != nil && f.IsList():
			for i := range v.List().Len() {
				s.simplify(v.List().Get(i).Message())
			}
		case f.Message() != nil:
			s.simplify(v.Message())
		}
		return true
	})
}

func optionName(option *descriptorpb.UninterpretedOption) string {
	if parts := option.GetName(); len(parts) > 0 && !parts[0].GetIsExtension() {
		return parts[0].GetNamePart()
	}
	return ""
}

func marksMapEntry(option *descriptorpb.UninterpretedOption) bool {
	return optionName(option) == "map_entry" && option.GetIdentifierValue() == "true"
}

// keepFeatures leaves the options by which an edition sets presence and encoding.
func keepFeatures(options protoreflect.List) {
	kept := 0
	for i := range options.Len() {
		if option, ok := options.Get(i).Message().Interface().(*descriptorpb.UninterpretedOption); ok && optionName(option) == "features" {
			options.Set(kept, options.Get(i))
			kept++
		}
	}
	options.Truncate(kept)
}
