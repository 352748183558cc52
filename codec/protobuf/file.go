// Package protobuf decodes protocol buffers with a schema that is known only at run time.
package protobuf

import (
	"errors"
	"fmt"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"cqlflow/codec"
)

// A File is one compiled .proto file. It is safe for concurrent use.
type File struct {
	descriptor protoreflect.FileDescriptor
	// hiddenEntries is set when the source declares maps without spelling out their entry messages.
	hiddenEntries bool

	mutex       sync.Mutex
	planned     planner
	ambiguities map[ambiguous]*ambiguous
}

// Compile reads a file as a schema registry holds it: .proto text, or a base64 FileDescriptorProto.
// Imports gives the files it needs by path, in either form. Google's well-known and common types and
// Confluent's are built in.
func Compile(source string, imports map[string]string) (*File, error) {
	const path = "<schema>"
	root, err := parseSource(path, source)
	if err != nil {
		return nil, fmt.Errorf("invalid Protobuf schema: %w", err)
	}
	descriptor, err := link(path, func(wanted string) (*descriptorpb.FileDescriptorProto, error) {
		if wanted == path {
			return root.file, nil
		}
		text, ok := imports[wanted]
		if !ok {
			return nil, nil
		}
		imported, err := parseSource(wanted, text)
		return imported.file, err
	})
	if err != nil {
		return nil, err
	}
	return &File{descriptor: descriptor, hiddenEntries: root.hiddenEntries, planned: planner{}, ambiguities: map[ambiguous]*ambiguous{}}, nil
}

// Message returns the schema of the message that Confluent's framing points at: the first index
// counts top-level messages, and each other one the messages nested in the last. None means the first.
func (f *File) Message(indexes []int) (codec.Schema, error) {
	if len(indexes) == 0 {
		indexes = []int{0}
	}
	shown, described := f.find(indexes, f.hiddenEntries), f.find(indexes, false)
	if shown == nil && described == nil {
		return nil, fmt.Errorf("the Protobuf schema has no message at indexes %.60s", fmt.Sprint(indexes))
	}
	f.mutex.Lock()
	defer f.mutex.Unlock()
	switch {
	case shown == nil:
		return f.planned.message(described), nil
	case described == nil || described == shown:
		return f.planned.message(shown), nil
	}
	candidates := ambiguous{f.planned.message(shown), f.planned.message(described)}
	if f.ambiguities[candidates] == nil {
		f.ambiguities[candidates] = new(candidates)
	}
	return f.ambiguities[candidates], nil
}

// find follows indexes, counting the entry message behind each map or not. It returns nil if they
// lead nowhere.
func (f *File) find(indexes []int, skipEntries bool) (found protoreflect.MessageDescriptor) {
	messages := f.descriptor.Messages()
	for _, index := range indexes {
		for i := 0; skipEntries && i <= index && i < messages.Len(); i++ {
			if messages.Get(i).IsMapEntry() {
				index++
			}
		}
		if index < 0 || index >= messages.Len() || messages.Get(index).IsMapEntry() {
			return nil
		}
		found = messages.Get(index)
		messages = found.Messages()
	}
	return found
}

// FromDescriptorSet returns the schema of the message with this full name, which the named file of a
// serialized FileDescriptorSet defines.
func FromDescriptorSet(data []byte, fileName, messageName string) (codec.Schema, error) {
	var set descriptorpb.FileDescriptorSet
	if err := unmarshalDescriptor(data, &set); err != nil {
		return nil, fmt.Errorf("invalid Protobuf descriptor set: %w", err)
	}
	files := map[string]*descriptorpb.FileDescriptorProto{}
	for _, file := range set.GetFile() {
		files[file.GetName()] = file
	}
	if files[fileName] == nil {
		return nil, fmt.Errorf("the Protobuf descriptor set has no file %.60q", fileName)
	}
	file, err := link(fileName, func(path string) (*descriptorpb.FileDescriptorProto, error) { return files[path], nil })
	if err != nil {
		return nil, err
	}
	found, ok := file.FindDescriptorByName(protoreflect.FullName(messageName)).(protoreflect.MessageDescriptor)
	if !ok {
		return nil, fmt.Errorf("the Protobuf file %.60q has no message %.60q", fileName, messageName)
	}
	return planner{}.message(found), nil
}

func unmarshalDescriptor(data []byte, into proto.Message) error {
	if len(data) == 0 {
		return errors.New("it is empty")
	}
	return proto.UnmarshalOptions{RecursionLimit: codec.MaxDepth}.Unmarshal(data, into)
}
