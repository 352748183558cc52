// Package protoset stands in for protoc, so that tests can give other languages' clients a .proto file's text.
package protoset

import (
	"context"
	"maps"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
)

// Root is the file name given to the source.
const Root = "root.proto"

// Compile returns a serialised FileDescriptorSet of source and all that it imports, each file after its imports.
// The map holds imported files by name; google/protobuf/*.proto are built in.
func Compile(source string, imports map[string]string) ([]byte, error) {
	sources := map[string]string{Root: source}
	maps.Copy(sources, imports)
	resolver := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(sources)}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}
	files, err := compiler.Compile(context.Background(), Root)
	if err != nil {
		return nil, err
	}
	return proto.Marshal(&descriptorpb.FileDescriptorSet{File: appendFile(nil, files[0], map[string]bool{})})
}

func appendFile(set []*descriptorpb.FileDescriptorProto, file protoreflect.FileDescriptor, seen map[string]bool) []*descriptorpb.FileDescriptorProto {
	if seen[file.Path()] {
		return set
	}
	seen[file.Path()] = true
	for i := range file.Imports().Len() {
		set = appendFile(set, file.Imports().Get(i).FileDescriptor, seen)
	}
	return append(set, protodesc.ToFileDescriptorProto(file))
}
