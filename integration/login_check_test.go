package integration

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"cqlflow/integration/servers"
)

var grantAdvice = regexp.MustCompile(`run: (GRANT .*;)`)

func (j *job) wantGrants(output string, want ...string) {
	j.t.Helper()
	var got []string
	for _, match := range grantAdvice.FindAllStringSubmatch(output, -1) {
		got = append(got, strings.ReplaceAll(match[1], j.name, "$ks"))
	}
	if slices.Sort(got); !slices.Equal(got, want) || strings.Contains(output, canary) {
		j.t.Errorf("want %q and no password in:\n%s", want, output)
	}
}

func TestCheckNamesMissingPermissions(t *testing.T) {
	node := servers.SecureCassandra(t)
	j := newLoginJob(t, onKafka, node)
	j.exec(`CREATE TABLE $ks."Once" (id text PRIMARY KEY) WITH cdc = true`)
	j.section(j.topics[0], "Once", "id=key", "insertOnly", true)
	wantAll(t, patientCheck(t, 0, j.file()), "no problems") // a superuser

	j.asNewRole()
	grants := []string{`GRANT MODIFY ON $ks."Once" TO $ks;`, "GRANT MODIFY ON $ks.t TO $ks;", `GRANT SELECT ON $ks."Once" TO $ks;`}
	j.wantGrants(patientCheck(t, 2, j.file()), grants...)

	source := newSourceJob(t, onKafka, node)
	for key, value := range j.configs {
		if strings.HasPrefix(key, "auth.") || strings.HasPrefix(key, "ssl.") || key == "connectionPoolLocalSize" {
			source.set(key, value)
		}
	}
	source.set("topic.out-"+j.name+"."+j.name+".Once.content", "row")
	const settings = "GRANT SELECT ON system_views.settings TO $ks;"
	j.wantGrants(patientCheck(t, 2, source.file()), grants[2], settings)

	// One permission is the role's own, and the other comes from a role that it has, on the whole keyspace.
	j.exec(grants[2], settings, "CREATE ROLE $ks_writers", "GRANT MODIFY ON KEYSPACE $ks TO $ks_writers", "GRANT $ks_writers TO $ks")
	for _, file := range []string{j.file(), source.file()} {
		eventually(t, "the node's cache of permissions to expire", func() bool {
			p := startProcess(t, "", "check", file, "--timeout", patience.String())
			<-p.exited
			return strings.Contains(p.text(), "no problems")
		})
	}
	j.wantWrite()
}

func TestFromInitToASource(t *testing.T) {
	node := servers.SecureCassandra(t)
	for _, m := range standalone {
		t.Run(m.name, func(t *testing.T) {
			n := newJob(t, m, node).asNewcomer()
			n.environ = append(n.environ, "CQLFLOW_CFG_AUTH_PASSWORD="+node.Password)
			n.fromInitToASource(node, "--username", node.Username, "--set", "connectionPoolLocalSize=1", "--set", "ssl.provider=JDK",
				"--set", "ssl.truststore.path="+node.PKI.CAFile, "--set", "ssl.keystore.path="+node.PKI.Client.KeyAndCertFile)
		})
	}
}
