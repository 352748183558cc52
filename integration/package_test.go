//go:build packages

// These tests need what `make dist` builds, and system packages. Run them with `make test-packages`.

package integration

import (
	"encoding/json"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"cqlflow/integration/servers"
	"cqlflow/runtime/config"
)

// shell runs a script in dir, with arguments as $1 and so on, and returns its standard output.
func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	cmd := exec.Command("bash", append([]string{"-euc", script, "bash"}, args...)...)
	cmd.Dir = dir
	output, err := servers.Run(cmd)
	check(t, err)
	return strings.TrimSpace(output)
}

func checkout(t *testing.T) string {
	dir, err := filepath.Abs("..")
	check(t, err)
	return dir
}

func packageJob(t *testing.T) *job {
	j := newJob(t, onKafka, servers.SharedCassandra(t))
	topic := j.simple("id int PRIMARY KEY, at timestamp", "id=key, at=value.at")
	j.set("topic."+topic+".codec.timeZone", "Asia/Tokyo") // which needs the zone data
	j.send(topic, msg("1", `{"at": "2024-03-01 09:00"}`))
	return j
}

const packageRow = `{"id": 1, "at": "2024-03-01 00:00:00.000Z"}`

// wantWorkingSink runs an installed binary away from the checkout, with an empty environment.
func wantWorkingSink(t *testing.T, binary string) {
	j := packageJob(t)
	cmd := exec.Command(binary, "run", j.file(), "--until-idle", "200ms")
	cmd.Dir, cmd.Env = t.TempDir(), []string{}
	startCommand(t, cmd).wait(0)
	j.wantRows(t, "* FROM $ks.t", packageRow)
}

func TestPackageArchive(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `tar -xzf "$1"/dist/cqlflow_*_$2_$3.tar.gz --strip-components 1`, checkout(t), runtime.GOOS, runtime.GOARCH)
	wantWorkingSink(t, filepath.Join(dir, "cqlflow"))
	wantAll(t, shell(t, dir, "./cqlflow try configs/orders.yaml --schema configs/orders.cql <configs/orders.jsonl"), "INSERT INTO shop.orders")
}

func TestPackageDeb(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, `dpkg-deb -x "$1"/dist/cqlflow_*_linux_$2.deb .`, checkout(t), runtime.GOARCH)
	wantWorkingSink(t, filepath.Join(dir, "usr/bin/cqlflow"))

	// The units are checked with the path that systemd would find.
	for _, unit := range []string{"cqlflow", "cqlflow-reader"} {
		shell(t, dir, `sed "s|^ExecStart=|&$PWD/usr/bin/|" usr/lib/systemd/system/$1@.service >$1@orders.service
			systemd-analyze verify --recursive-errors=no ./$1@orders.service
			systemd-analyze security --offline=true --threshold=15 ./$1@orders.service`, unit)
	}
}

func TestPackageIsReproducible(t *testing.T) {
	sums := shell(t, checkout(t), "cd dist; sha256sum --check --quiet SHA256SUMS; cat SHA256SUMS")
	wantAll(t, sums, "cqlflow.nar", "linux_amd64.tar.gz", "linux_arm64.tar.gz", "darwin_amd64.tar.gz", "darwin_arm64.tar.gz", "amd64.deb", "arm64.deb")
	// A copy has another path, other file times and another umask.
	again := shell(t, t.TempDir(), `umask 077; (cd "$1"; tar -c --exclude ./bin --exclude ./dist .) | tar -xm --no-same-permissions
		make dist >&2; cat dist/SHA256SUMS`, checkout(t))
	if again != sums {
		t.Errorf("one build gave\n%s\nand another\n%s", sums, again)
	}
}

func TestPackageInstall(t *testing.T) {
	prefix := filepath.Join(t.TempDir(), "my prefix")
	shell(t, t.TempDir(), `git clone -q "file://$1" clone; make -C clone install PREFIX="$2"; rm -rf clone`, checkout(t), prefix)
	wantWorkingSink(t, filepath.Join(prefix, "bin/cqlflow"))
	wantAll(t, shell(t, prefix, "source share/bash-completion/completions/cqlflow; complete -p cqlflow; bin/cqlflow __complete dlq re"), "__start_cqlflow", "replay")

	shell(t, checkout(t), `make uninstall PREFIX="$1"`, prefix)
	if left := shell(t, prefix, "find . -type f"); left != "" {
		t.Errorf("uninstall left %s", left)
	}
}

// standInGoImage makes the build stage's base from this machine's shell, certificates and Go, so that no
// image registry is needed.
const standInGoImage = `
	c=$(buildah from scratch); sh=$(command -v dash)
	buildah copy -q "$c" "$sh" /bin/sh
	for library in $(ldd "$sh" | grep -o '/[^ ]*'); do buildah copy -q "$c" "$(realpath "$library")" "$library"; done
	buildah copy -q "$c" /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/ca-certificates.crt
	buildah config --env PATH="$(go env GOROOT)/bin:/bin" --env GOCACHE=/cache --env GOTMPDIR=/cache --env GOMODCACHE=/modules --env GOPROXY=off "$c"
	buildah commit -q --rm "$c" golang-stand-in
	go mod download
	make image IMAGE_FLAGS="--pull-never --build-arg GO_IMAGE=golang-stand-in \
		-v $(go env GOROOT):$(go env GOROOT):ro -v $(go env GOCACHE):/cache -v $(go env GOMODCACHE):/modules"`

func TestPackageImage(t *testing.T) {
	storage := t.TempDir()
	check(t, os.WriteFile(storage+"/storage.conf", []byte("[storage]\ndriver='vfs'\ngraphroot='"+storage+"/graph'\nrunroot='"+storage+"/run'\n"), 0o600))
	t.Setenv("CONTAINERS_STORAGE_CONF", storage+"/storage.conf")
	t.Setenv("BUILDAH_ISOLATION", "chroot")
	shell(t, checkout(t), standInGoImage)

	var image struct {
		Docker struct {
			Config struct {
				User            string
				Entrypoint, Cmd []string
				Healthcheck     struct{ Test []string }
			}
		}
	}
	check(t, json.Unmarshal([]byte(shell(t, storage, "buildah inspect --type image cqlflow")), &image))
	config, container := image.Docker.Config, shell(t, storage, "buildah from --pull-never cqlflow")
	root := shell(t, storage, `buildah mount "$1"`, container)
	if size := treeSize(t, root); size > 50e6 || config.User != "65532:65532" || config.Healthcheck.Test[0] != "CMD" {
		t.Errorf("the image has %d bytes and %+v", size, config)
	} else {
		t.Logf("the image has %d bytes", size)
	}
	shell(t, root, "test -s etc/ssl/certs/ca-certificates.crt; test ! -e bin/sh")

	j := packageJob(t)
	file := j.file()
	address, err := servers.FreeAddress()
	check(t, err)
	check(t, os.Chmod(file, 0o644))
	inContainer := func(command ...string) *process {
		args := []string{"run", "--env", "CQLFLOW_CFG_HTTP_ADDRESS=" + address, "-v", file + ":/etc/cqlflow/config.yaml:ro", container, "--"}
		return startCommand(t, exec.Command("buildah", append(args, command...)...))
	}
	inContainer(config.Healthcheck.Test[1:]...).wait(1)
	sink := inContainer(append(append(config.Entrypoint, config.Cmd...), "--until-idle", "10s")...)
	j.awaitRows(sink, "* FROM $ks.t", packageRow)
	inContainer(config.Healthcheck.Test[1:]...).wait(0)
	sink.wait(0)
}

func treeSize(t *testing.T, root string) (size int64) {
	check(t, filepath.Walk(root, func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			size += info.Size()
		}
		return err
	}))
	return size
}

func TestPackageManifests(t *testing.T) {
	manifests := shell(t, checkout(t), "kustomize build deploy/kubernetes")
	if names := regexp.MustCompile(`name: cqlflow-\w+`).FindAllString(manifests, -1); len(names) != 2 || names[0] != names[1] {
		t.Errorf("the deployment does not mount the generated map: %v", names)
	}
	wantAll(t, shell(t, checkout(t), `echo '{"key": {"id": "o-1"}, "value": {"status": "new"}}' |
		bin/cqlflow try deploy/kubernetes/config.yaml --schema configs/orders.cql`), "'new'")

	reader := shell(t, checkout(t), "kustomize build deploy/kubernetes/reader")
	if names := regexp.MustCompile(`name: cqlflow-reader-\w+`).FindAllString(reader, -1); len(names) != 2 || names[0] != names[1] {
		t.Errorf("the daemon set does not mount the generated map: %v", names)
	}
	file, problems := config.Load("../deploy/kubernetes/reader/config.yaml", config.Options{Offline: true, Environ: []string{"NODE_IP=127.0.0.1"}})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	wantAll(t, reader, "name: NODE_IP", "mountPath: "+file.Source.Directory+"\n", "mountPath: "+filepath.Dir(file.Source.StateDirectory)+"\n")

	var compose struct {
		Services map[string]struct{ Command []string }
	}
	check(t, json.Unmarshal([]byte(shell(t, checkout(t), "docker-compose -f deploy/compose/compose.yaml config --format json")), &compose))
	command := compose.Services["order"].Command
	order := strings.TrimPrefix(command[len(command)-1], "--messages=")
	wantAll(t, shell(t, checkout(t), `echo "$1" | bin/cqlflow try configs/orders.yaml --schema configs/orders.cql`, `{"key": "o-1001", "value": `+order+`}`), "59.90")
}
