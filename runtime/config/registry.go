package config

import "strings"

func (l *loader) converters(consumer KafkaClient) (key, value Converter) {
	key, value = l.converter("key.converter", consumer), l.converter("value.converter", consumer)
	if len(l.under("key.converter.schema.registry"))+len(l.under("value.converter.schema.registry")) == 0 {
		key.Registry = value.Registry // one registry, so one cache of its schemas
	}
	return key, value
}

func (l *loader) converter(name string, consumer KafkaClient) Converter {
	s := scope{l, []string{name + ".schema.registry.", "schema.registry."}}
	c := Converter{Format: l.text(name), Registry: s.registry(consumer)}
	if c.Format == jsonConverter {
		c.Format = "json"
		if l.flag(name + ".schemas.enable") {
			c.Format = "envelope"
		}
	} else if !l.given(name) && l.given(name+".schemas.enable") {
		// In Kafka Connect this tunes the worker's converter, which is JsonConverter by default.
		if !l.flag(name + ".schemas.enable") {
			c.Format = "json"
		}
	}
	l.excuse(name+" is not JsonConverter", name+".schemas.enable")
	if c.Format == "registry" && !l.given(s.key("url")) {
		l.fail(name, "needs schema.registry.url or %s.schema.registry.url", name)
	}
	return c
}

func (s scope) registry(consumer KafkaClient) *Registry {
	name := s.key("url")
	if !s.given(name) {
		s.excuse("no schema.registry.url is set", strings.TrimSuffix(s.prefixes[0], "."), "schema.registry")
		return nil
	}
	r, secure := &Registry{}, false
	for _, text := range s.list(name) {
		u, ok := parseWebURL(text)
		if !ok {
			s.fail(name, "must be http:// or https:// URLs with commas between; percent-encode any symbols in a user or password")
			break
		}
		if u.User != nil {
			password, _ := u.User.Password()
			if r.Username != "" && (r.Username != u.User.Username() || r.Password != Secret(password)) {
				s.fail(name, "the URLs hold different users or passwords, and one login serves them all")
			}
			r.Username, r.Password, u.User = u.User.Username(), Secret(password), nil
		}
		r.URLs = append(r.URLs, strings.TrimRight(u.String(), "/"))
		secure = secure || u.Scheme == "https"
	}
	s.registryLogin(r, consumer)
	switch {
	case r.URLs == nil:
		s.excuseAll("", "ssl")
	case !secure:
		s.excuseAll(name+" is not https://", "ssl")
	case len(s.under(s.prefixes[0]+"ssl"))+len(s.under(s.prefixes[1]+"ssl")) > 0:
		r.TLS = s.kafkaTLS()
	}
	return r
}

func (s scope) registryLogin(r *Registry, consumer KafkaClient) {
	sourceKey, info := s.key("basic.auth.credentials.source"), s.key("basic.auth.user.info")
	switch source := s.text(sourceKey); {
	case source == "SASL_INHERIT":
		if r.Username, r.Password = consumer.Username, consumer.Password; consumer.SASLMechanism == "" {
			s.fail(sourceKey, "is SASL_INHERIT, but the consumer does not use SASL")
		}
	case source == "URL" && r.Username != "":
	case s.given(info):
		username, password, ok := strings.Cut(s.text(info), ":")
		if r.Username, r.Password = username, Secret(password); !ok && !s.invalid(info) {
			s.fail(info, "must be user:password")
		}
	case source == "USER_INFO":
		s.fail(sourceKey, "is USER_INFO, which needs %s", info)
	}
	s.excuseAll(sourceKey+" says otherwise", "basic.auth.user.info")

	sourceKey, token := s.key("bearer.auth.credentials.source"), s.key("bearer.auth.token")
	if s.text(sourceKey) != "" && !s.given(token) {
		s.fail(sourceKey, "needs %s", token)
	}
	if r.Token = s.secret(token); r.Token != "" && r.Username != "" {
		s.fail(token, "cannot be set with a user and password for the registry; keep one")
	}
}
