package config

var processKeys = []key{
	{name: "http.address", def: "127.0.0.1:9640", doc: "`host:port` or `:port` for the status page, metrics and health, or `off`"},
	{name: "log.format", kind: kindChoice, def: "text", choices: []string{"text", "json"}, doc: "Of the log, on standard error"},
	{name: "log.level", kind: kindChoice, def: "info", choices: []string{"debug", "info", "warn", "error"},
		synonyms: map[string]string{"warning": "warn"}, doc: "The least severe level that is logged"},
	{name: "restartAttempts", kind: kindInt, def: "5", doc: "How many times in a row a pipeline that has failed is [started again](operations.md#restarts)"},
}

var notifyKeys = []key{
	{name: "notify.webhook", secret: true, doc: "A URL that is sent JSON when a pipeline gives up, and when `cdc_raw` is half full"},
	{name: "notify.smtp.address", doc: "`host` or `host:port` of a mail server that is told the same. The port is 587, or 465 under `tls`"},
	{name: "notify.smtp.from", doc: "The sender's address"},
	{name: "notify.smtp.to", kind: kindList, doc: "The recipients' addresses"},
	{name: "notify.smtp.security", kind: kindChoice, def: "starttls", choices: []string{"starttls", "tls", "none"},
		doc: "How the connection is encrypted. The server's certificate must be one that the system trusts"},
	{name: "notify.smtp.username", doc: "To log in to the mail server"},
	{name: "notify.smtp.password", secret: true, doc: "The password of that user"},
}
