package servers

import "context"

// Jars returns a cached directory of a POM's runtime dependencies. The POM may refer to the version as ${server.version}.
func Jars(ctx context.Context, name, version, pom string) (string, error) {
	return release{name: name, version: version, pom: pom}.jars(ctx)
}
