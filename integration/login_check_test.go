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

	// One permission is the role's own, and the other comes from a role that it has, on the whole keyspace.
	j.exec(grants[2], "CREATE ROLE $ks_writers", "GRANT MODIFY ON KEYSPACE $ks TO $ks_writers", "GRANT $ks_writers TO $ks")
	wantAll(t, patientCheck(t, 0, j.file()), "no problems")
	j.wantWrite()
}

func TestInitAndCheckOfASourceOnASecureNode(t *testing.T) {
	node := servers.SecureCassandra(t)
	n := newJob(t, onKafka, node).asNewcomer()
	n.exec("CREATE TABLE $ks.t (id int PRIMARY KEY)")
	n.asNewRole()
	login := func(role, password string) []string {
		return []string{"--username", role, "--set", "auth.password=" + password, "--set", "ssl.provider=JDK",
			"--set", "ssl.truststore.path=" + node.PKI.CAFile, "--set", "ssl.keystore.path=" + node.PKI.Client.KeyAndCertFile,
			"--set", "cdc.directory=" + t.TempDir()}
	}
	const variable, turnOn = "CQLFLOW_CFG_AUTH_PASSWORD", "set cdc_enabled: true"
	password := n.configs["auth.password"].(string)

	file := n.init("source", "t", node, login(n.name, password)...)
	wantAll(t, file, "auth.password: ${"+variable+"}", "export "+variable)
	n.wantGrants(file)
	n.environ = append(n.environ, variable+"="+password)
	n.wantGrants(n.check(2), "GRANT SELECT ON $ks.t TO $ks;", "GRANT SELECT ON system_views.settings TO $ks;")

	n.environ = append(n.environ, variable+"="+node.Password) // the last one counts
	wantAll(t, n.init("source", "t", node, login(node.Username, node.Password)...), turnOn)
	wantAll(t, n.check(2), "CDC is off on this node", turnOn, n.expand("ALTER TABLE $ks.t WITH cdc = true;"))
}
