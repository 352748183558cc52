// Shim builds the archive that `pulsar-admin sinks create` and `sources create` take: the Java classes
// in this directory, and a cqlflow binary for each platform. The same inputs and JDK give the same bytes.
//
//	shim -classpath PULSAR_JARS -o cqlflow.nar linux-amd64=BINARY...
package main

import (
	"archive/zip"
	"embed"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

//go:embed cqlflow com
var sources embed.FS

const (
	manifest = "Manifest-Version: 1.0\r\nNar-Group: cqlflow\r\nNar-Id: %s\r\n\r\n"

	descriptor = `name: %q
description: Writes topics into Apache Cassandra tables, and publishes the changes of tables
sinkClass: cqlflow.pulsario.CqlflowSink
sourceClass: cqlflow.pulsario.CqlflowSource
`
)

var (
	validName     = regexp.MustCompile(`^[\w.-]{1,60}$`)
	validPlatform = regexp.MustCompile(`^[a-z]+-[a-z0-9]+$`)
)

func main() {
	classpath := flag.String("classpath", "", "Pulsar's jars")
	output := flag.String("o", "cqlflow.nar", "the archive to write")
	name := flag.String("name", "cqlflow", "the archive's name as a built-in connector")
	flag.Parse()
	if err := build(*output, *name, *classpath, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "shim:", err)
		os.Exit(1)
	}
}

func build(output, name, classpath string, binaries []string) error {
	if !validName.MatchString(name) {
		return fmt.Errorf("the name %q must be up to 60 letters, digits, '.', '_' and '-'", name)
	}
	work, err := os.MkdirTemp("", "cqlflow-nar-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(work) }()
	root := filepath.Join(work, "nar")
	err = errors.Join(
		addBinaries(root, binaries),
		addFile(root, "META-INF/MANIFEST.MF", fmt.Appendf(nil, manifest, name)),
		addFile(root, "META-INF/services/pulsar-io.yaml", fmt.Appendf(nil, descriptor, name)),
		os.MkdirAll(filepath.Join(root, "META-INF/bundled-dependencies"), 0o755))
	if err != nil {
		return err
	}
	if err := compile(filepath.Join(work, "java"), root, classpath); err != nil {
		return err
	}
	return pack(output, os.DirFS(root))
}

func addBinaries(root string, binaries []string) error {
	if len(binaries) == 0 {
		return errors.New("name at least one binary, as linux-amd64=PATH")
	}
	for _, binary := range binaries {
		platform, path, _ := strings.Cut(binary, "=")
		if !validPlatform.MatchString(platform) || path == "" {
			return fmt.Errorf("%q is not of the form linux-amd64=PATH", binary)
		}
		program, err := os.ReadFile(path)
		if err != nil {
			return err
		}
		if err := addFile(root, "bin/"+platform+"/cqlflow", program); err != nil {
			return err
		}
	}
	return nil
}

func addFile(root, name string, data []byte) error {
	path := filepath.Join(root, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

func compile(dir, classes, classpath string) error {
	if err := os.CopyFS(dir, sources); err != nil {
		return err
	}
	args := []string{"--release", "8", "-proc:none", "-encoding", "UTF-8", "-cp", classpath, "-d", classes}
	err := fs.WalkDir(sources, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			args = append(args, filepath.Join(dir, name))
		}
		return err
	})
	if err != nil {
		return err
	}
	if printed, err := exec.Command("javac", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("javac: %w\n%s", err, printed)
	}
	return nil
}

// pack lists each directory before its content, as older versions of Pulsar do not make parents.
func pack(output string, tree fs.FS) error {
	file, err := os.Create(output)
	if err != nil {
		return err
	}
	archive := zip.NewWriter(file)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		header := &zip.FileHeader{Name: name, Method: zip.Deflate, Modified: time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)}
		if entry.IsDir() {
			header.Name += "/"
			_, err = archive.CreateHeader(header)
			return err
		}
		data, err := fs.ReadFile(tree, name)
		if err != nil {
			return err
		}
		w, err := archive.CreateHeader(header)
		if err == nil {
			_, err = w.Write(data)
		}
		return err
	})
	if err = errors.Join(err, archive.Close(), file.Close()); err != nil {
		return errors.Join(err, os.Remove(output))
	}
	return nil
}
