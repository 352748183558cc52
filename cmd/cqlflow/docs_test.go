package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gopkg.in/yaml.v3"

	"cqlflow/runtime/config"
)

// A block is fenced text in the manual.
type block struct{ place, language, text string }

var fence = regexp.MustCompile("(?ms)^( *)```(\\w*)\n(.*?)^ *```$")

func manual(t *testing.T) (blocks []block) {
	pages, err := filepath.Glob("../../docs/*.md")
	if err != nil || len(pages) == 0 {
		t.Fatal("there are no pages", err)
	}
	for _, page := range append(pages, "../../README.md") {
		text := read(t, page)
		for _, at := range fence.FindAllStringSubmatchIndex(text, -1) {
			place := fmt.Sprintf("%s:%d", filepath.Base(page), 1+strings.Count(text[:at[0]], "\n"))
			body := strings.ReplaceAll("\n"+text[at[6]:at[7]], "\n"+text[at[2]:at[3]], "\n")[1:]
			blocks = append(blocks, block{place, text[at[4]:at[5]], body})
		}
	}
	return blocks
}

// surroundings are the files that a fragment may be part of. The fragment goes last, at the given depth.
var surroundings = []struct {
	text  string
	depth int
}{
	{"", 0},
	{"topic.t.ks.tb.mapping: id=key\nconfigs:\n", 1},
	{"topic.t.ks.tb:\n", 1},
	{"topic.t.ks.tb:\n  mapping: id=key\n", 1},
	{"cdc.directory: /cdc_raw\ncdc.stateDirectory: /state\nconfigs:\n", 1},
	{"cdc.directory: /cdc_raw\ncdc.stateDirectory: /state\ntopic.t.ks.tb: {}\nconfigs:\n", 1},
	{"cdc.directory: /cdc_raw\ncdc.stateDirectory: /state\ntopic.t.ks.tb:\n", 1},
	{"topic.t.ks.tb: {}\ncdc:\n  directory: /cdc_raw\n  stateDirectory: /state\n", 1},
}

// foreignFile finds the YAML of Kubernetes, Compose, Prometheus and Cassandra.
var foreignFile = regexp.MustCompile(`(?m)^(apiVersion|services|scrape_configs|rule_files|cdc_enabled):`)

var variable = regexp.MustCompile(`\$\{([A-Z_]+)\}`)

// whyNotLoaded returns nothing if a text loads without even a warning, alone or as part of a file.
func whyNotLoaded(text string) (fewest config.Problems) {
	options := config.Options{Offline: true}
	for _, name := range variable.FindAllStringSubmatch(text, -1) {
		options.Environ = append(options.Environ, name[1]+"=https://example.com")
	}
	for _, s := range surroundings {
		margin := strings.Repeat("  ", s.depth)
		file := s.text + margin + strings.ReplaceAll(text, "\n", "\n"+margin)
		for _, options.Hosted = range []bool{false, true} {
			_, problems := config.Parse("example.yaml", []byte(file), options)
			if len(problems) == 0 {
				return nil
			} else if fewest == nil || len(problems) < len(fewest) {
				fewest = problems
			}
		}
	}
	return fewest
}

func TestTheManualsFilesLoad(t *testing.T) {
	loaded := 0
	for _, b := range manual(t) {
		switch {
		case b.language != "yaml":
		case foreignFile.MatchString(b.text):
			if err := yaml.Unmarshal([]byte(b.text), new(any)); err != nil {
				t.Errorf("%s: %v", b.place, err)
			}
		default:
			loaded++
			if problems := whyNotLoaded(b.text); problems != nil {
				t.Errorf("%s: %v", b.place, problems)
			}
		}
	}
	if loaded < 5 || whyNotLoaded("mapping: id=key\nfiltr: value.a\n") == nil {
		t.Errorf("this test has lost its grip: it found %d files, or passes a misspelt key", loaded)
	}
}

var (
	invocation     = regexp.MustCompile(`(?:^|[|;&] *)(?:\w+=\S* +)*(?:\./|bin/)?cqlflow `)
	writeElsewhere = regexp.MustCompile(`> *["']?[/~$]\S*`)
)

// words has the shell split a line that calls cqlflow, and returns each call's arguments and input. Every other
// program is missing from that shell, but for those that feed samples.
func words(t *testing.T, directory, line string) (calls [][]string, inputs []string) {
	const standIns = `cqlflow() { in=$($CAT); { printf '%s\037' "$@"; printf '\036%s\035' "$in"; } >>calls; }; head() { $HEAD "$@"; }; cat() { $CAT "$@"; }; `
	line = writeElsewhere.ReplaceAllString(line, ">/dev/null")
	shell := exec.Command("sh", "-c", `CAT=$(command -v cat) HEAD=$(command -v head) PATH=/nonexistent; `+standIns+
		strings.NewReplacer("./cqlflow ", "cqlflow ", "bin/cqlflow ", "cqlflow ").Replace(line)+"\nwait")
	shell.Dir = directory
	output, _ := shell.CombinedOutput() // what follows a pipe may be missing
	recorded, err := os.ReadFile(filepath.Join(directory, "calls"))
	if err != nil {
		t.Fatalf("the shell did not get to cqlflow: %s", output)
	}
	for call := range strings.SplitSeq(strings.TrimSuffix(string(recorded), "\035"), "\035") {
		args, input, _ := strings.Cut(call, "\037\036")
		calls, inputs = append(calls, strings.Split(args, "\037")), append(inputs, input)
	}
	return calls, inputs
}

// workplace is a directory with the example files, both under configs and beside it.
func workplace(t *testing.T, examples string) string {
	directory := t.TempDir()
	for _, to := range []string{directory, filepath.Join(directory, "configs")} {
		if err := os.CopyFS(to, os.DirFS(examples)); err != nil {
			t.Fatal(err)
		}
	}
	return directory
}

func needsNoServer(args []string) bool {
	return args[0] == "schema" || args[0] == "completion" || slices.ContainsFunc(args, func(arg string) bool {
		return slices.Contains([]string{"--offline", "--schema", "--help", "--version"}, arg)
	})
}

// tryCommand parses one call, and runs it if it needs no server. It then returns what was printed.
func tryCommand(t *testing.T, args []string, input string) (stdout string, ran bool) {
	if needsNoServer(args) {
		r := cqlflow(t, input, args...)
		if r.code != 0 {
			t.Errorf("exit code %d: %s%s", r.code, r.stdout, r.stderr)
		}
		return r.stdout, true
	}
	command, rest, err := newRoot().Find(args)
	if err == nil {
		err = command.ParseFlags(rest)
	}
	if err == nil {
		err = command.ValidateArgs(command.Flags().Args())
	}
	if err != nil || !command.Runnable() {
		t.Fatalf("%q is not a command: %v", args, err)
	}
	sets, _ := command.Flags().GetStringArray("set") // not every command has it
	_, problems := config.Parse("example.yaml", []byte("{}"), config.Options{Sets: sets, Offline: true})
	for _, p := range problems {
		if strings.Contains(p.Message, "unknown key") || strings.Contains(p.Message, "key=value") {
			t.Error(p)
		}
	}
	return "", false
}

func TestTheManualsCommandsWork(t *testing.T) {
	examples, err := filepath.Abs("../../configs")
	if err != nil {
		t.Fatal(err)
	}
	blocks := manual(t)
	for _, command := range newRoot().Commands() {
		blocks = append(blocks, block{"help " + command.Name(), "sh", command.Example})
	}
	count, ranCount := 0, 0
	for _, b := range blocks {
		steps := strings.Split(strings.ReplaceAll(b.text, "\\\n", " "), "\n")
		if b.language == "console" {
			steps = strings.Split("\n"+b.text, "\n$ ")[1:]
		} else if b.language != "sh" {
			continue
		}
		for _, step := range steps {
			line, shown, _ := strings.Cut(strings.TrimSpace(step), "\n")
			if !invocation.MatchString(line) || strings.HasPrefix(line, "#") {
				continue
			}
			t.Run(b.place, func(t *testing.T) {
				t.Log(line)
				t.Chdir(workplace(t, examples))
				calls, inputs := words(t, ".", line)
				for i, args := range calls {
					count++
					stdout, ran := tryCommand(t, args, inputs[i])
					if ran {
						ranCount++
					}
					if ran && shown != "" && strings.TrimSpace(stdout) != shown {
						t.Errorf("the page shows\n%s\nbut it prints\n%s", shown, stdout)
					}
				}
			})
		}
	}
	if count < 15 || ranCount < 3 {
		t.Errorf("this test has lost its grip: it found %d commands, and ran %d", count, ranCount)
	}
}
