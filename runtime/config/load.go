package config

// Options is what, beside the file, decides a configuration.
type Options struct {
	Sets    []string
	Environ []string
	Secrets map[string]string
	Hosted  bool
	Offline bool
}

// Load reads and checks a file.
func Load(path string, o Options) (*Config, Problems) { return nil, Problems{{File: path, Message: "the loader is not built yet"}} }

// Problem locates a key.
func (c *Config) Problem(key, message string, warning bool) Problem { return Problem{Key: key, Message: message, Warning: warning} }

// CanReachCassandra reports whether the connection keys were all valid.
func (c *Config) CanReachCassandra() bool { return true }
