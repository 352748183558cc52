package servers

import (
	"context"
	"crypto/sha256"
	_ "embed" // for the Maven files
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

var (
	//go:embed maven/settings.xml
	mavenSettings string
	//go:embed maven/cassandra.pom
	cassandraPOM string
	//go:embed maven/kafka.pom
	kafkaPOM string
	//go:embed maven/pulsar.pom
	pulsarPOM string
)

// A release is a server's jars, as Maven resolves them.
type release struct {
	name, version, pom string
	// detached is an artifact that must stay off the classpath. It goes in the subdirectory "detached".
	detached string
}

var (
	cassandraRelease = release{name: "cassandra", version: "5.0.9", pom: cassandraPOM}
	kafkaRelease     = release{name: "kafka", version: "4.2.2", pom: kafkaPOM}
	pulsarRelease    = release{name: "pulsar", version: "4.0.8", pom: pulsarPOM,
		detached: "org.apache.pulsar:pulsar-functions-runtime-all"}
)

// PulsarClasspath holds Pulsar's broker, Java client, tools and connector API.
func PulsarClasspath(ctx context.Context) (string, error) {
	lib, err := pulsarRelease.jars(ctx)
	return classpath(lib), err
}

// KafkaClasspath holds Kafka's broker, Java client, tools and Kafka Connect.
func KafkaClasspath(ctx context.Context) (string, error) {
	lib, err := kafkaRelease.jars(ctx)
	return classpath(lib), err
}

func classpath(lib string) string { return filepath.Join(lib, "*") }

// jars returns the directory of the release's jars, resolving them the first time.
func (r release) jars(ctx context.Context) (string, error) {
	digest := sha256.Sum256([]byte(r.pom + r.detached))
	return Cached(ctx, fmt.Sprintf("%s-%s-%x", r.name, r.version, digest[:4]), func(dir string) error {
		fmt.Fprintf(os.Stderr, "Fetching %s %s with Maven (first use only)\n", r.name, r.version)
		if err := r.resolve(ctx, dir); err != nil {
			return fmt.Errorf("fetching %s %s: %w", r.name, r.version, err)
		}
		return nil
	})
}

func (r release) resolve(ctx context.Context, dir string) error {
	if err := writeFiles(dir, map[string]string{"pom.xml": r.pom, "settings.xml": mavenSettings}); err != nil {
		return err
	}
	err := r.maven(ctx, dir, "dependency:copy-dependencies",
		"-DincludeScope=runtime", "-Dmdep.prependGroupId=true", "-DoutputDirectory="+dir)
	if err != nil || r.detached == "" {
		return err
	}
	return r.maven(ctx, dir, "dependency:copy",
		"-Dartifact="+r.detached+":"+r.version, "-DoutputDirectory="+filepath.Join(dir, "detached"))
}

func (r release) maven(ctx context.Context, dir string, args ...string) error {
	common := []string{"-q", "-B", "-Dstyle.color=never", "-gs", "settings.xml", "-Dserver.version=" + r.version}
	cmd := exec.CommandContext(ctx, "mvn", slices.Concat(common, args)...)
	cmd.Dir = dir
	_, err := Run(cmd)
	return err
}

// findJar returns the one jar in lib that matches a glob pattern.
func findJar(lib, pattern string) (string, error) {
	matches, err := filepath.Glob(filepath.Join(lib, pattern))
	if err != nil || len(matches) != 1 {
		return "", fmt.Errorf("%s should hold one %s; delete the directory to have it fetched again", lib, pattern)
	}
	return matches[0], nil
}
