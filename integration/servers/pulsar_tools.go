package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Admin runs the real pulsar-admin against the broker, in the caller's working directory, and returns its standard
// output. Each call starts a JVM, which takes seconds: prefer AdminURL where the tool is not what is being tested.
func (p *Pulsar) Admin(args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Minute)
	defer cancel()
	lib, err := pulsarRelease.jars(ctx)
	if err != nil {
		return "", err
	}
	// A home of its own lets this work with a broker that the harness did not start.
	home, err := newSandbox("pulsar-admin")
	if err != nil {
		return "", err
	}
	defer func() { _ = home.close() }()
	flags, err := writePulsarHome(home.dir, lib)
	if err != nil {
		return "", err
	}
	if err := writeFiles(home.dir, map[string]string{"client.conf": p.clientConfig()}); err != nil {
		return "", err
	}
	cmd := JavaTool(ctx, slices.Concat(flags, []string{"-cp", classpath(lib),
		"org.apache.pulsar.admin.cli.PulsarAdminTool", filepath.Join(home.dir, "client.conf")}, args)...)
	cmd.Env = append(os.Environ(), "PULSAR_HOME="+home.dir)
	return Run(cmd)
}

func (p *Pulsar) clientConfig() string {
	config := fmt.Sprintf("webServiceUrl=%s\nbrokerServiceUrl=%s\n", p.AdminURL, p.ServiceURL)
	if p.Token != "" {
		config += fmt.Sprintf("authPlugin=%s\nauthParams=token:%s\n", tokenPlugin, p.Token)
	}
	return config
}

const pulsarLogging = `appender.console.type=Console
appender.console.name=console
appender.console.target=SYSTEM_ERR
appender.console.layout.type=PatternLayout
appender.console.layout.pattern=%d %p %c{1} %m%n
rootLogger.level=info
rootLogger.appenderRef.console.ref=console
`

// writePulsarHome puts in dir what a Pulsar distribution gives its programs, and returns their flags for java.
func writePulsarHome(dir, lib string) ([]string, error) {
	instanceJar, err := findJar(lib, "detached/*.jar")
	if err != nil {
		return nil, err
	}
	flags := slices.Concat(
		addOpens("java.base", "java.io java.lang java.nio java.util.zip jdk.internal.misc jdk.internal.platform sun.net"),
		addOpens("java.management", "sun.management"),
		addOpens("jdk.management", "com.sun.management.internal"),
		[]string{
			"-Dio.netty.tryReflectionSetAccessible=true",
			"-Dlog4j.configurationFile=" + filepath.Join(dir, "log4j2.properties"),
			"-Dpulsar.functions.instance.classpath=" + classpath(lib),
			"-Dpulsar.functions.java.instance.jar=" + instanceJar,
			"-Dpulsar.functions.python.instance.file=none",
			"-Dpulsar.functions.extra.dependencies.dir=" + filepath.Join(dir, "deps"),
		})
	localRunner := shellScript(slices.Concat(
		[]string{"java"}, flags, []string{"-cp", classpath(lib), "org.apache.pulsar.functions.LocalRunner"}))
	return flags, errors.Join(
		os.MkdirAll(filepath.Join(dir, "deps"), 0o755),
		os.MkdirAll(filepath.Join(dir, "bin"), 0o755),
		os.WriteFile(filepath.Join(dir, "bin", "function-localrunner"), []byte(localRunner), 0o755),
		writeFiles(dir, map[string]string{"log4j2.properties": pulsarLogging}))
}

// shellScript runs command with the script's own arguments added.
func shellScript(command []string) string {
	var script strings.Builder
	script.WriteString("#!/bin/sh\nexec")
	for _, word := range command {
		script.WriteString(" '" + strings.ReplaceAll(word, "'", `'\''`) + "'")
	}
	script.WriteString(" \"$@\"\n")
	return script.String()
}
