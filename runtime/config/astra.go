package config

import (
	"archive/zip"
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"

	"cqlflow/runtime/config/document"
	"cqlflow/runtime/config/keystore"
)

func parseBundle(data []byte) (*Astra, error) {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil, errors.New("it is not a zip file; use the bundle as it was downloaded")
	}
	files := map[string][]byte{}
	for _, name := range []string{"config.json", "ca.crt", "cert", "key"} {
		if files[name], err = unzip(archive, name); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	var service struct {
		Host string `json:"host"`
		Port int    `json:"port"`
	}
	err = json.Unmarshal(files["config.json"], &service)
	address, ok := hostPort(service.Host, service.Port)
	if err != nil || !ok {
		return nil, errors.New("config.json gives no host and port")
	}
	roots, err := keystore.Roots(files["ca.crt"], "")
	if err != nil {
		return nil, fmt.Errorf("ca.crt: %w", err)
	}
	identity, err := keystore.Identity("", "", files["cert"], files["key"])
	if err != nil {
		return nil, fmt.Errorf("cert and key: %w", err)
	}
	return &Astra{
		MetadataAddress: address,
		TLS:             &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots, Certificates: []tls.Certificate{identity}},
	}, nil
}

// unzip looks in any folder, since a bundle that a browser unpacked gets zipped again with one.
func unzip(archive *zip.Reader, name string) ([]byte, error) {
	i := slices.IndexFunc(archive.File, func(f *zip.File) bool { return path.Base(f.Name) == name })
	if i < 0 {
		return nil, errors.New("the bundle lacks this file")
	}
	if archive.File[i].UncompressedSize64 > document.MaxBytes { // the reader holds the file to its stated size
		return nil, errors.New("it is larger than the limit of 1 MiB")
	}
	f, err := archive.File[i].Open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	return io.ReadAll(f)
}
