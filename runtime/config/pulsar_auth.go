package config

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"cqlflow/runtime/config/document"
	"cqlflow/runtime/config/keystore"
)

const authParams = "pulsar.authParams"

// paramStart finds each name of Pulsar's name:value,name:value form.
var paramStart = regexp.MustCompile(`(?:^|,)\s*(\w+)\s*:`)

// params are a plugin's parameters, by squashed name.
type params map[string]string

func (l *loader) pulsarAuth(p *Pulsar) {
	const plugin = "pulsar.authPlugin"
	method, given := l.text(plugin), l.under(authParams)
	switch {
	case l.invalid(plugin) || slices.ContainsFunc(given, func(s *setting) bool { return s.invalid }):
		l.excuse("", authParams)
		return
	case method == "" || method == "none":
		l.excuse(plugin+" is not set", authParams)
		return
	case method == "tls" && p.TLS == nil:
		l.fail(plugin, "logging in with a certificate needs a pulsar+ssl:// or https:// URL")
		l.excuse("", "pulsar")
		return
	case len(given) == 0:
		if method != "tls" || !l.given("pulsar.tlsKeyFilePath") && !l.given("pulsar.tlsKeyStorePath") {
			l.fail(plugin, "needs %s", authParams)
		}
		p.Auth.Method = method
		return
	}
	p.Auth.Method = method
	ps, err := l.authParams(method, given)
	if err == nil && !l.Offline {
		err = ps.apply(p)
	}
	if err != nil {
		l.fail(given[0].canonical, "%v", err)
	}
}

// authParams reads the parameters as text, or else as a map. Text from a higher layer replaces a map.
func (l *loader) authParams(method string, given []*setting) (params, error) {
	ps, text := params{}, l.settings[authParams]
	for _, s := range given {
		if value := l.text(s.canonical); s != text && (!text.given() || s.at.layer >= text.at.layer) {
			ps[squash(s.parts[0])] = value
		}
	}
	switch {
	case !text.given():
		return ps, nil
	case len(ps) > 0:
		return nil, errors.New("is given both as text and as a map; keep one")
	}
	return parseParams(method, text.text)
}

func parseParams(method, text string) (params, error) {
	ps := params{}
	switch {
	case strings.HasPrefix(text, "{"):
		var members map[string]string
		if json.Unmarshal([]byte(text), &members) != nil {
			return nil, errors.New("is not a JSON object of strings")
		}
		for name, value := range members {
			ps[squash(name)] = value
		}
	case method == "token" && strings.HasPrefix(text, "file:"):
		ps["file"] = text
	case method == "token":
		ps["token"] = strings.TrimPrefix(text, "token:")
	default:
		starts := paramStart.FindAllStringSubmatchIndex(text, -1)
		if len(starts) == 0 || starts[0][0] != 0 {
			return nil, errors.New("is neither JSON nor name:value,name:value")
		}
		for _, at := range slices.Backward(starts) {
			ps[squash(text[at[2]:at[3]])], text = strings.TrimSpace(text[at[1]:]), text[:at[0]]
		}
	}
	return ps, nil
}

func (ps params) apply(p *Pulsar) error {
	switch p.Auth.Method {
	case "token":
		return ps.token(&p.Auth)
	case "tls":
		return ps.certificate(p.TLS)
	case "basic":
		p.Auth.Username, p.Auth.Password = cmp.Or(ps["userid"], ps["username"]), Secret(ps["password"])
		if p.Auth.Username == "" || p.Auth.Password == "" {
			return errors.New("needs userId and password")
		}
		return ps.only("userId", "username", "password")
	default:
		return ps.oauth2(&p.Auth)
	}
}

// only refuses other parameters without naming them, since one may be a piece of a password.
func (ps params) only(allowed ...string) error {
	for name := range ps {
		if !slices.ContainsFunc(allowed, func(a string) bool { return squash(a) == name }) {
			return errors.New("has a parameter other than " + strings.Join(allowed, ", "))
		}
	}
	return nil
}

func (ps params) token(a *PulsarAuth) error {
	a.Token, a.TokenFile = Secret(strings.TrimSpace(ps["token"])), filePath(ps["file"])
	if (a.Token == "") == (a.TokenFile == "") {
		return errors.New("needs either token:<token> or file:<path>")
	}
	if a.TokenFile != "" {
		if _, err := readFile(a.TokenFile); err != nil {
			return fmt.Errorf("cannot read the token in %s: %w", quotePath(a.TokenFile), err)
		}
	}
	return ps.only("token", "file")
}

func (ps params) certificate(c *tls.Config) error {
	if err := ps.only("tlsCertFile", "tlsKeyFile", "keyStoreType", "keyStorePath", "keyStorePassword"); err != nil {
		return err
	}
	paths := []string{ps["tlscertfile"], ps["tlskeyfile"]}
	if store := ps["keystorepath"]; store != "" {
		paths = []string{store}
	}
	var files [][]byte
	for _, path := range paths {
		if path == "" {
			return errors.New("needs tlsCertFile and tlsKeyFile, or keyStorePath")
		}
		data, err := readMaterial(path)
		if err != nil {
			return err
		}
		files = append(files, data)
	}
	identity, err := keystore.Identity(ps["keystorepassword"], "", files...)
	if err != nil {
		return fmt.Errorf("cannot use the client's certificate and key: %w", err)
	}
	if len(c.Certificates) > 0 && !c.Certificates[0].Leaf.Equal(identity.Leaf) {
		return errors.New("gives one client certificate, and the pulsar.tls keys another; keep one")
	}
	c.Certificates = []tls.Certificate{identity}
	return nil
}

func (ps params) oauth2(a *PulsarAuth) error {
	if err := ps.only("type", "issuerUrl", "audience", "scope", "privateKey", "clientId", "clientSecret"); err != nil {
		return err
	}
	if flow := ps["type"]; flow != "" && flow != "client_credentials" {
		return errors.New("only the type client_credentials is supported")
	}
	var file struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
		Issuer string `json:"issuer_url"`
	}
	if location := ps["privatekey"]; location != "" {
		data, err := readCredentials(location)
		if err != nil {
			return fmt.Errorf("privateKey: %w", err)
		}
		if json.Unmarshal(document.Text(data), &file) != nil {
			return errors.New("privateKey: the credentials are not JSON with client_id and client_secret")
		}
	}
	a.IssuerURL, a.Audience, a.Scope = cmp.Or(ps["issuerurl"], file.Issuer), ps["audience"], ps["scope"]
	a.ClientID, a.ClientSecret = cmp.Or(ps["clientid"], file.ID), Secret(cmp.Or(ps["clientsecret"], file.Secret))
	if u, ok := parseWebURL(a.IssuerURL); !ok || u.User != nil {
		return errors.New("needs an issuerUrl that is http:// or https://, without a user or password")
	}
	if a.ClientID == "" || a.ClientSecret == "" {
		return errors.New("needs privateKey: a file: or data: URL of JSON with client_id and client_secret")
	}
	return nil
}

// readCredentials reads a path, a file: URL or a data: URL.
func readCredentials(location string) ([]byte, error) {
	rest, isData := strings.CutPrefix(location, "data:")
	if !isData {
		return readMaterial(location)
	}
	header, content, _ := strings.Cut(rest, ",")
	if strings.HasSuffix(header, ";base64") {
		return decodeBase64(content)
	}
	if unescaped, err := url.PathUnescape(content); err == nil {
		content = unescaped
	}
	return []byte(content), nil
}
