package cdclog

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"cqlflow/codec/commitlog"
)

// A listed segment has its log, its index or both in the directory.
type listed struct {
	commitlog.Segment
	hasLog, hasIndex bool
}

// listSegments returns a directory's segments in the order they were written.
func listSegments(directory string) ([]listed, error) {
	files, err := os.ReadDir(directory)
	if err != nil {
		return nil, settingError(directoryKey, "%v", err)
	}
	byID := map[int64]listed{}
	for _, file := range files {
		if segment, isIndex, ok := commitlog.ParseFileName(file.Name()); ok {
			seen := byID[segment.ID]
			byID[segment.ID] = listed{segment, seen.hasLog || !isIndex, seen.hasIndex || isIndex}
		}
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b listed) int { return cmp.Compare(a.ID, b.ID) }), nil
}

const whichDirectory = "give the node's cdc_raw_directory, such as /var/lib/cassandra/cdc_raw"

// checkPaths finds the faults of the two directories that show without the node.
func checkPaths(o *Options) error {
	const writable = 2 // W_OK
	info, err := os.Stat(o.Directory)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return settingError(directoryKey, "%s does not exist; %s", o.Directory, whichDirectory)
	case err != nil:
		return settingError(directoryKey, "%v", err)
	case !info.IsDir():
		return settingError(directoryKey, "%s is not a directory; %s", o.Directory, whichDirectory)
	case o.Peek:
		return nil
	case syscall.Access(o.Directory, writable) != nil:
		return settingError(directoryKey, "%s is not writable, and the source must delete the segments it has published; "+
			"run it as Cassandra's user, and mount the directory read-write", o.Directory)
	case o.StateDirectory == "":
		return settingError(stateKey, "it is required")
	case isWithin(o.StateDirectory, o.Directory):
		return settingError(stateKey, "%s is inside cdc.directory, where the node counts every file against cdc_total_space; "+
			"choose a place outside it", o.StateDirectory)
	}
	return nil
}

// isWithin reports whether path, which need not exist, is directory or under it, by any links.
func isWithin(path, directory string) bool {
	path, err := filepath.Abs(path)
	for ; err == nil; path = filepath.Dir(path) {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			path = resolved
		}
		if sameFile(path, directory) {
			return true
		}
		if path == filepath.Dir(path) {
			break
		}
	}
	return false
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// checkContent refuses a directory that is neither a cdc_raw nor a copy of one. A node always has
// segments in its own, but a copy that was read before can be empty.
func checkContent(directory string, node NodeInfo, readBefore bool) error {
	segments, err := listSegments(directory)
	if err != nil || sameFile(directory, node.CDCDirectory) {
		return err
	}
	files, _ := os.ReadDir(directory) // it has just been read
	indexed := slices.ContainsFunc(segments, func(s listed) bool { return s.hasIndex })
	switch {
	case sameFile(directory, node.CommitLogDirectory), filepath.Base(directory) == "commitlog" && !indexed:
		return settingError(directoryKey, "%s is the node's commit log directory, whose files only the node may delete; %s",
			directory, whichDirectory)
	case len(segments) > 0, readBefore && len(files) == 0:
		return nil
	case slices.ContainsFunc(files, func(f fs.DirEntry) bool { return f.Name() == "cdc_raw" }):
		return settingError(directoryKey, "%s holds no commit log segments; did you mean %s?", directory, filepath.Join(directory, "cdc_raw"))
	}
	return settingError(directoryKey, "%s holds no commit log segments, so it is not a cdc_raw; %s", directory, whichDirectory)
}

// lockDirectory keeps other sources out until the file is closed or the process ends. It locks the
// directory itself, so as to leave nothing in it. File systems that cannot do that go unguarded.
func lockDirectory(key, path, advice string) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, settingError(key, "%v", err)
	}
	if err := syscall.Flock(int(dir.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, errors.Join(settingError(key, "%s is in use by another source; %s", path, advice), dir.Close())
	}
	return dir, nil
}

// isLastLink reports whether a file is no longer in the node's commit log directory, or is a copy.
func isLastLink(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink <= 1
}

// usedBytes adds up a directory as the node does: every file, at any depth.
func usedBytes(directory string) (total int64) {
	_ = fs.WalkDir(os.DirFS(directory), ".", func(_ string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() {
			if info, err := file.Info(); err == nil { // files come and go meanwhile
				total += info.Size()
			}
		}
		return nil
	})
	return total
}

func removeIfPresent(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}
