package cassandra

import (
	"context"
	"errors"
	"regexp"
	"slices"

	"github.com/gocql/gocql"

	"cqlflow/codec/cql"
)

// Datacenters lists the cluster's datacenters, with the node's own first.
func (n *Node) Datacenters(ctx context.Context) (names []string, err error) {
	var name string
	for _, table := range []string{"system.local", "system.peers"} {
		err := n.read(ctx, "SELECT data_center FROM "+table, nil, []any{&name}, func() {
			if name != "" && !slices.Contains(names, name) {
				names = append(names, name)
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return names, nil
}

// HasSeveralReplicas reports whether the local datacenter keeps more than one copy of a keyspace,
// one of whose tables has been read.
func (c *Cluster) HasSeveralReplicas(keyspace string) bool {
	known, ok := c.replication.Load(keyspace)
	if !ok {
		return false
	}
	options := known.(*replication).options
	return max(replicationFactor(options["replication_factor"]), replicationFactor(options[c.settings.LocalDC])) > 1
}

// Grants is what a role may do, by itself or through the roles that it has.
type Grants struct {
	role       string
	everything bool
	held       map[grant]bool
}

type grant struct{ permission, resource string }

// nothingToList is the answer of a server that checks no permissions, or not even the login.
var nothingToList = regexp.MustCompile(`not supported by AllowAllAuthorizer|logged in and not anonymous`)

// Grants asks what the logged-in role may do. Where the server has no roles or permissions to list,
// it may do everything.
func (c *Cluster) Grants(ctx context.Context) (*Grants, error) {
	g := &Grants{role: cql.QuoteName(c.settings.Username), everything: c.settings.Username == "", held: map[grant]bool{}}
	list := func(what string, each func(row map[string]any)) error {
		if g.everything {
			return nil
		}
		return c.use(ctx, func(s *session) error {
			rows, err := s.Query("LIST " + what + " OF " + g.role).WithContext(ctx).Iter().SliceMap()
			for _, row := range rows {
				each(row)
			}
			return err
		})
	}
	err := list("ROLES", func(row map[string]any) { g.everything = g.everything || row["super"] == true })
	if err == nil {
		err = list("ALL PERMISSIONS", func(row map[string]any) {
			permission, _ := row["permission"].(string)
			resource, _ := row["resource"].(string)
			g.held[grant{permission, resource}] = true
		})
	}
	if refusal, ok := errors.AsType[gocql.RequestError](err); ok && nothingToList.MatchString(refusal.Message()) {
		g.everything, err = true, nil
	}
	return g, err
}

// Lacks returns the statement that would give the role a permission on a table, or "" if it has that.
func (g *Grants) Lacks(permission string, t *cql.Table) string {
	resources := []string{"<all keyspaces>", "<keyspace " + t.Keyspace + ">", "<all tables in " + t.Keyspace + ">", "<table " + t.Keyspace + "." + t.Name + ">"}
	if g.everything || slices.ContainsFunc(resources, func(resource string) bool { return g.held[grant{permission, resource}] }) {
		return ""
	}
	return "GRANT " + permission + " ON " + t.String() + " TO " + g.role + ";"
}
